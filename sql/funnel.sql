-- Documents and mentions: how many were read, and what became of them.
-- Each stage keeps this balance in its manifest, so no rows are read.
WITH counts AS (
    SELECT stage, kind.key AS kind, outcome.key AS reason, outcome.value::BIGINT AS count
    FROM stages, json_each(balance) kind, json_each(kind.value) outcome
    WHERE stage IN ('extract', 'predict') AND kind.key IN ('documents', 'failures', 'mentions')
), steps AS (
    SELECT CASE WHEN stage = 'predict' THEN 'predictions' WHEN kind = 'failures' THEN 'documents' ELSE kind END AS step,
           CASE WHEN kind = 'failures' THEN 'failed' WHEN stage = 'predict' OR reason = 'kept' THEN reason
                ELSE 'excluded' END AS outcome,
           CASE WHEN stage = 'extract' THEN nullif(reason, 'kept') END AS reason, count
    FROM counts WHERE count > 0
), totals AS (
    SELECT step, 'total' AS outcome, sum(count)::BIGINT AS count
    FROM (SELECT step, count FROM steps UNION ALL SELECT 'mentions', 0) GROUP BY step
), lost_files AS (
    SELECT 'files' AS step, 'lost' AS outcome, unnest(lost) AS reason, 1 AS count FROM stages
)
SELECT *, count / nullif(max(count) FILTER (outcome = 'total') OVER (PARTITION BY step), 0) AS share
FROM (FROM steps UNION ALL BY NAME FROM totals UNION ALL BY NAME FROM lost_files)
WHERE (SELECT count(*) FROM (FROM documents LIMIT 0)) = 0 -- fails unless the extraction is whole
ORDER BY step <> 'files', step, list_position(['total', 'failed', 'excluded', 'kept', 'neutral', 'embodied'], outcome),
         count DESC, reason;
