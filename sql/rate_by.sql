-- The embodied rate for each value of a document field or a metadata column.
-- @field      The field, such as gender, age or source. Required.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SET VARIABLE _field_unit = _choose_unit('kept_documents', getvariable('field'));

FROM _rates_of_documents('_chosen', getvariable('field'), 'kept_documents', getvariable('_field_unit'))
ORDER BY small, CASE WHEN NOT small THEN rate END DESC, 1;
