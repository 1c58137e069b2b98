-- The embodied rate in each month. Documents with no date come last.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
CREATE OR REPLACE TEMP VIEW _dated_documents AS SELECT *, year(date) * 100 + month(date) AS _month FROM kept_documents;
SET VARIABLE _field_unit = _choose_unit('_dated_documents', '_month');

WITH dated AS (SELECT *, year(date) * 100 + month(date) AS _month FROM _chosen)
SELECT format('{:04d}-{:02d}', value // 100, value % 100) AS month, * EXCLUDE (value)
FROM _rates_of_documents('dated', '_month', '_dated_documents', getvariable('_field_unit')) ORDER BY month;
