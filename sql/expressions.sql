-- Typical expressions among embodied mentions, such as "heart pounding" and "rolled my eyes".
-- An expression is the word with the content word that follows it, or with the one before its possessor.
-- @body_part  Only this part.
-- @emotion    Only this emotion.
-- @limit      How many rows. Default: 30.
WITH sides AS (
    SELECT doc_id, body_part, emotion, possessor, lower(sentence[char_start + 1:char_end]) AS word,
           lower(sentence[greatest(char_start - 45, 1):char_start]) AS before,
           lower(sentence[char_end + 1:char_end + 40]) AS after
    FROM embodied_mentions WHERE _wanted('body_part', body_part) AND _wanted('emotion', emotion)
), neighbours AS MATERIALIZED (
    -- "heart was pounding" is "heart pounding", and "a smile on my face" keeps its preposition.
    SELECT doc_id, body_part, emotion, possessor, word,
           regexp_extract(after, '^(?: (?:is|are|was|were|be|been|has|have|had|will|would|could|can|just|still|all|so|to|'
               || 'start|starts|started|begin|begins|began|keeps|kept|get|gets|got|suddenly|literally|really|almost|nearly|'
               || 'always))* ([^ .,;:!?"”)*]+)', 1) AS next,
           string_split(before, ' ') AS words
    FROM sides
), previous AS (
    SELECT doc_id, body_part, emotion, possessor, word, CASE WHEN words[-3] IN (
               'on', 'in', 'to', 'into', 'from', 'of', 'off', 'down', 'up', 'over', 'across', 'through', 'at', 'with',
               'around', 'behind', 'under', 'against', 'onto', 'upon', 'out') THEN words[-3] ELSE '' END AS link,
           ltrim(words[CASE WHEN link = '' THEN -3 ELSE -4 END], '"“(*') AS content
    FROM neighbours WHERE words[-2] = possessor
), phrases AS MATERIALIZED (
    FROM previous UNION ALL SELECT doc_id, body_part, emotion, NULL, word, NULL, next FROM neighbours
), commonest AS MATERIALIZED (
    FROM (SELECT body_part, word, link, content, count(*) AS mentions, count(DISTINCT doc_id) AS documents
          FROM phrases GROUP BY ALL)
    WHERE regexp_full_match(content, '\pL[\pL-]*') AND content NOT IN (
        'a', 'an', 'the', 'and', 'or', 'but', 'as', 'if', 'when', 'while', 'that', 'which', 'who', 'what', 'how', 'because',
        'so', 'then', 'than', 'like', 'not', 'no', 'i', 'me', 'you', 'he', 'him', 'she', 'it', 'we', 'us', 'they', 'them',
        'my', 'your', 'his', 'her', 'its', 'our', 'their', 'this', 'these', 'there', 'on', 'in', 'to', 'into', 'from',
        'of', 'off', 'down', 'up', 'over', 'across', 'through', 'at', 'with', 'for', 'by', 'about', 'around', 'out',
        'back', 'after', 'before', 'until', 'again', 'now', 'all', 'is', 'are', 'was', 'were', 'be', 'has', 'have', 'had',
        'do', 'does', 'did', 'make', 'makes', 'made', 'making', 'feel', 'feels', 'felt', 'see', 'saw', 'get', 'got')
    ORDER BY documents DESC, mentions DESC, word, content, link LIMIT _limit(30)
)
SELECT CASE WHEN c.link IS NULL THEN word || ' ' || content
            ELSE concat_ws(' ', content, nullif(c.link, ''), _commonest(histogram(possessor)), word) END AS expression,
       body_part, mentions, documents, _commonest(histogram(emotion)) AS usual_emotion
FROM phrases p JOIN commonest c USING (body_part, word, content) WHERE p.link IS NOT DISTINCT FROM c.link
GROUP BY body_part, word, content, c.link, mentions, documents ORDER BY documents DESC, mentions DESC, expression;
