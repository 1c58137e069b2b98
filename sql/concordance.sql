-- A concordance: a fixed random sample of mentions, each with the text to its left and right.
-- @body_part  Only this part.
-- @emotion    Only this emotion.
-- @label      embodied, neutral or all. Default: embodied.
-- @contains   Only sentences that hold this text, in any letter case.
-- @width      How many characters on each side. Default: 60.
-- @limit      How many rows. Default: 50.
WITH candidates AS (
    SELECT mention_id, p_embodied, emotion FROM predictions
    WHERE _wanted('emotion', emotion)
      AND CASE getvariable('label') WHEN 'all' THEN true WHEN 'neutral' THEN NOT embodied ELSE embodied END
), drawn AS MATERIALIZED (
    SELECT candidates.* FROM kept_mentions JOIN candidates USING (mention_id)
    WHERE _wanted('body_part', body_part)
      AND (getvariable('contains') IS NULL OR contains(lower(sentence), lower(getvariable('contains')::VARCHAR)))
    ORDER BY md5_number(mention_id) LIMIT _limit(50)
)
SELECT right(sentence[:char_start], coalesce(getvariable('width')::INTEGER, 60)) AS "left",
       sentence[char_start + 1:char_end] AS word,
       left(sentence[char_end + 1:], coalesce(getvariable('width')::INTEGER, 60)) AS "right",
       emotion, p_embodied, mention_id
FROM kept_mentions JOIN drawn USING (mention_id) ORDER BY lower(word), lower("right"), mention_id;
