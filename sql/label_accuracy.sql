-- The accuracy of each label source, and of the model, where gold labels exist.
-- Samples drawn in different ways stay apart: one drawn by uncertainty is harder than the corpus.
-- @split      The gold split that judges the model, or all. Default: all for the bundled model, else test.
WITH truth AS MATERIALIZED (
    FROM gold
), answers AS (
    FROM weak_labels UNION ALL
    FROM query(CASE WHEN _has('predictions') THEN
        'SELECT ''model'', mention_id, if(embodied, ''embodied'', ''neutral'') FROM predictions'
        ELSE 'FROM weak_labels LIMIT 0' END)
), counts AS (
    SELECT source, drawn_by, count(*) AS compared,
           count(*) FILTER (a.label = 'embodied' AND t.label = 'embodied') AS true_positives,
           count(*) FILTER (a.label = 'embodied' AND t.label = 'neutral') AS false_positives,
           count(*) FILTER (a.label = 'neutral' AND t.label = 'embodied') AS false_negatives,
           count(*) FILTER (a.label = 'neutral' AND t.label = 'neutral') AS true_negatives
    FROM answers a JOIN truth t USING (mention_id) WHERE unseen OR source <> 'model' GROUP BY source, drawn_by
)
SELECT *, (true_positives + true_negatives) / compared AS accuracy,
       true_positives / nullif(true_positives + false_positives, 0) AS precision,
       true_positives / nullif(true_positives + false_negatives, 0) AS recall,
       compared < _min_mentions() AS small
FROM counts ORDER BY source DESC, drawn_by;
