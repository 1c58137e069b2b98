-- The embodied rate for each value of a document field or a metadata column.
-- @field      The field, such as gender, age or source. Required.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: a document field, doc_id or passage.
FROM _rates_of_documents(_chosen, getvariable('field'), kept_documents)
ORDER BY small, CASE WHEN NOT small THEN rate END DESC, 1;
