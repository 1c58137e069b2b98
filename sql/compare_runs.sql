-- Two runs compared, in all and for each body part: the rate of this run (a) minus that of the other (b).
-- @other_run  The other run's folder. Required.
-- @cluster    What is independent: a document field, doc_id or passage.
SET VARIABLE _other = _find_tables(getvariable('other_run'));

WITH other_mentions AS (FROM _table(getvariable('_other'), 'mentions', NULL) WHERE excluded_by IS NULL),
     other_predictions AS (FROM _table(getvariable('_other'), 'predictions', 'predict')),
     other_documents AS (
         -- The other corpus may lack this one's author field. Its documents are then its clusters.
         FROM _table(getvariable('_other'), 'documents', NULL) UNION ALL BY NAME (FROM kept_documents LIMIT 0)
     ),
     other AS (FROM _outcomes(other_mentions, other_predictions, other_documents)),
     tagged AS (
         SELECT body_part, embodied, _cluster AS cluster, 'a' AS side FROM _clustered(outcomes, '_all')
         UNION ALL SELECT body_part, embodied, _cluster, 'b' FROM _clustered(other, '_all')
     )
FROM _compare(tagged, '_all');
