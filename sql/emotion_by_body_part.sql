-- Emotion by body part: counts, and the association as a log odds ratio.
-- Among embodied mentions, it compares the odds of the emotion for this part with its odds for all other parts.
-- @emotion    Only the rows of this emotion.
-- @body_part  Only the rows of this part.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
WITH felt AS (
    FROM outcomes WHERE embodied AND emotion IS NOT NULL
), by_cluster AS (
    SELECT body_part, count(*) AS n, list(emotion) AS emotions FROM _clustered('felt', '_all', NULL) GROUP BY body_part, cluster
), cells AS (
    SELECT (body_part, emotion) AS value, n, len(list_filter(emotions, lambda each: each = emotion)) AS y
    FROM by_cluster, unnest(['anger', 'disgust', 'fear', 'joy', 'sadness', 'surprise']) six(emotion)
), margins AS (
    SELECT value[1] AS body_part, value[2] AS emotion, * EXCLUDE (value),
           sum(embodied) OVER (PARTITION BY value[2]) AS with_emotion, sum(mentions) OVER (PARTITION BY value[2]) AS total
    FROM _intervals('cells', NULL)
), squares AS (
    -- Adding a half keeps an empty cell finite.
    SELECT *, embodied + 0.5 AS a, mentions - embodied + 0.5 AS b, with_emotion - embodied + 0.5 AS c,
           total - with_emotion - mentions + embodied + 0.5 AS d,
           mentions * with_emotion / total AS expected, _t * sqrt(_design_effect * (1 / a + 1 / b + 1 / c + 1 / d)) AS reach
    FROM margins
)
SELECT * FROM (
    SELECT emotion, body_part, embodied AS mentions, squares.mentions AS part_mentions, rate AS share_of_part, expected,
           ln(a::DOUBLE * d / b / c) AS log_odds, log_odds - reach AS log_odds_low, log_odds + reach AS log_odds_high,
           rests_on, small OR greatest(embodied, expected) < 5 OR total - squares.mentions < _min_mentions() AS small
    FROM squares WHERE _wanted('emotion', emotion) AND _wanted('body_part', body_part)
) ORDER BY emotion, small, CASE WHEN NOT small THEN log_odds END DESC, body_part;
