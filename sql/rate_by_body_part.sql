-- The embodied rate of each body part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: a document field, doc_id or passage.
SELECT * RENAME (value AS body_part) FROM _rates_in_corpus(_chosen, 'body_part', kept_documents)
ORDER BY small, CASE WHEN NOT small THEN rate END DESC, 1;
