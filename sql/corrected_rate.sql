-- The embodied rate, corrected for the classifier's errors by a random sample of gold labels.
-- It weighs the share truly embodied among predicted positives, and among predicted negatives, by their sizes.
-- @field      One row for each value of this field, such as gender or body_part.
-- @split      The gold split to use, or all. Default: all for the bundled model, else test.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SET VARIABLE _field_unit = _choose_unit('kept_documents', coalesce(getvariable('field'), '_all'));

WITH sample AS MATERIALIZED (
    SELECT mention_id, label FROM gold WHERE drawn_by = 'random' AND unseen
), counts AS MATERIALIZED (
    SELECT value, count(*) AS n, sum(embodied::INTEGER) AS y,
           sum((label NOT NULL AND embodied)::INTEGER) AS flagged,
           sum((label NOT NULL AND embodied AND label = 'embodied')::INTEGER) AS hits,
           sum((label NOT NULL AND NOT embodied)::INTEGER) AS passed,
           sum((label NOT NULL AND NOT embodied AND label = 'embodied')::INTEGER) AS misses
    FROM _clustered('outcomes', coalesce(getvariable('field'), '_all'), getvariable('_field_unit'))
    LEFT JOIN sample USING (mention_id)
    GROUP BY value, cluster
), positives AS (SELECT value, flagged AS n, hits AS y FROM counts WHERE flagged > 0
), negatives AS (SELECT value, passed AS n, misses AS y FROM counts WHERE passed > 0
), parts AS (
    -- With no labels on one side, that side could be anything from 0 to 1.
    SELECT c.*, coalesce(p.mentions, 0) + coalesce(n.mentions, 0) AS labelled,
           coalesce(p.rate, 1) AS p, coalesce(p.rate_low, 0) AS p_low, coalesce(p.rate_high, 1) AS p_high,
           coalesce(n.rate, 0) AS n, coalesce(n.rate_low, 0) AS n_low, coalesce(n.rate_high, 1) AS n_high
    FROM _intervals('counts', getvariable('_field_unit')) c
    LEFT JOIN _intervals('positives', NULL) p ON p.value IS NOT DISTINCT FROM c.value
    LEFT JOIN _intervals('negatives', NULL) n ON n.value IS NOT DISTINCT FROM c.value
), estimates AS (
    SELECT value, mentions, embodied, rate AS predicted_rate, labelled, rate * parts.p + (1 - rate) * parts.n AS corrected,
           sqrt((rate * (p - p_low)) ^ 2 + ((1 - rate) * (n - n_low)) ^ 2 + ((p - n) * (rate - rate_low)) ^ 2) AS down,
           sqrt((rate * (p_high - p)) ^ 2 + ((1 - rate) * (n_high - n)) ^ 2 + ((p - n) * (rate_high - rate)) ^ 2) AS up,
           rests_on, small
    FROM parts
)
SELECT value, mentions, embodied, predicted_rate, labelled,
       CASE WHEN labelled > 0 THEN corrected END AS rate,
       CASE WHEN labelled > 0 THEN greatest(corrected - down, 0) END AS rate_low,
       CASE WHEN labelled > 0 THEN least(corrected + up, 1) END AS rate_high,
       rests_on, small OR labelled < _min_mentions() AS small
FROM estimates
WHERE (SELECT CASE WHEN count(*) > 0 THEN true ELSE error(
    'No gold label can correct the rate. It must come from a random sample whose disputed and skipped rows are '
    || 'settled, and with your own model from the test split. Settle them and import again, or draw a random '
    || 'sample with: embodied annotate export ' || getvariable('run')) END FROM sample)
ORDER BY value;
