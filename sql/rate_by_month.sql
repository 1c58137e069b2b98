-- The embodied rate in each month. Documents with no date come last.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: a document field, doc_id or passage.
WITH dated AS (SELECT *, year(date) * 100 + month(date) AS _month FROM _chosen),
     dated_documents AS (SELECT words, year(date) * 100 + month(date) AS _month FROM kept_documents)
SELECT format('{:04d}-{:02d}', value // 100, value % 100) AS month, * EXCLUDE (value)
FROM _rates_of_documents(dated, '_month', dated_documents) ORDER BY month;
