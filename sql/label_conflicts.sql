-- The mentions on which label sources disagree.
-- @limit      How many rows. Default: 50.
WITH conflicts AS MATERIALIZED (
    SELECT mention_id, max(label) FILTER (source = 'patterns') AS patterns, max(label) FILTER (source = 'llm') AS llm,
           max(label) FILTER (source = 'gold') AS gold
    FROM labels GROUP BY mention_id HAVING min(label) <> max(label) ORDER BY mention_id LIMIT _limit(50)
)
SELECT conflicts.*, marked(sentence, char_start, char_end) AS sentence
FROM kept_mentions JOIN conflicts USING (mention_id) ORDER BY mention_id;
