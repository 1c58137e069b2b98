-- The predictions nearest to the model's threshold.
-- @body_part  Only this part.
-- @limit      How many rows. Default: 50.
WITH nearest AS MATERIALIZED (
    SELECT *, abs(p_embodied - (SELECT (settings ->> 'threshold')::DOUBLE FROM stages WHERE stage = 'predict')) AS distance
    FROM predictions
    WHERE getvariable('body_part') IS NULL
       OR mention_id IN (SELECT mention_id FROM kept_mentions WHERE body_part = getvariable('body_part'))
    ORDER BY distance, mention_id LIMIT _limit(50)
)
SELECT mention_id, body_part, p_embodied, embodied, marked(sentence, char_start, char_end) AS sentence
FROM kept_mentions JOIN nearest USING (mention_id) ORDER BY distance, mention_id;
