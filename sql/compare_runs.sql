-- Two runs compared, in all and for each body part: the rate of this run (a) minus that of the other (b).
-- @other_run  The other run's folder. Required.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SET VARIABLE _other = _find_tables(getvariable('other_run'));
CREATE OR REPLACE TEMP VIEW _other_documents AS
    WITH documents AS (FROM _table(getvariable('_other'), 'documents', NULL))
    SELECT * EXCLUDE (excluded_by) FROM query(getvariable('_documents')) WHERE excluded_by IS NULL;
SET VARIABLE _other_unit = _choose_unit('_other_documents', '_all');

WITH other_mentions AS (FROM _table(getvariable('_other'), 'mentions', NULL) WHERE excluded_by IS NULL),
     other_predictions AS (FROM _table(getvariable('_other'), 'predictions', 'predict')),
     other AS (FROM _outcomes('other_mentions', 'other_predictions', '_other_documents')),
     tagged AS (
         SELECT body_part, embodied, cluster, 'a' AS side FROM _clustered('outcomes', '_all', NULL)
         UNION ALL SELECT body_part, embodied, cluster, 'b' FROM _clustered('other', '_all', getvariable('_other_unit'))
     )
FROM _compare('tagged', NULL, getvariable('_other_unit'));
