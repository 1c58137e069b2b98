-- Documents and mentions: how many were read, and what became of them.
-- Each stage keeps this balance in its manifest, so no table is read.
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
)
SELECT *, count / nullif(max(count) OVER (PARTITION BY step), 0) AS share
FROM (FROM steps UNION ALL BY NAME SELECT step, 'total' AS outcome, sum(count)::BIGINT AS count FROM steps GROUP BY step)
ORDER BY step, list_position(['total', 'failed', 'excluded', 'kept', 'neutral', 'embodied'], outcome), count DESC, reason;
