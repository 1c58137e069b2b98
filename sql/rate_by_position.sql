-- The embodied rate in each tenth of a document, such as a book.
-- @doc_id     Only this document. A text file's id is its path below the input folder.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SET VARIABLE _field_unit = CASE WHEN getvariable('doc_id') IS NOT NULL THEN 'passages' END;

WITH placed AS (
    SELECT *, least(floor(position * 10)::INTEGER, 9) + 1 AS _tenth FROM _chosen WHERE _wanted('doc_id', doc_id)
), one_tenth AS (
    SELECT sum(words) / 10 AS words FROM kept_documents WHERE _wanted('doc_id', doc_id)
)
SELECT * RENAME (value AS tenth)
FROM _rates_in_corpus('placed', '_tenth', 'one_tenth', unit := getvariable('_field_unit')) ORDER BY tenth;
