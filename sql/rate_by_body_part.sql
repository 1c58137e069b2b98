-- The embodied rate of each body part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SELECT * RENAME (value AS body_part) FROM _rates_in_corpus('_chosen', 'body_part', 'kept_documents')
ORDER BY small, CASE WHEN NOT small THEN rate END DESC, 1;
