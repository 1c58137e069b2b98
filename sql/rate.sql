-- The embodied rate of the whole corpus.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SELECT * EXCLUDE (value) FROM _rates_in_corpus('_chosen', '_all', 'kept_documents');
