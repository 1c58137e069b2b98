-- The embodied rate for each possessor. Names and nouns ("Anna's") share one row.
-- @body_part  Only mentions of this part.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
WITH grouped AS (
    SELECT * REPLACE (CASE WHEN contains(possessor, '''') THEN '(name or noun)' ELSE possessor END AS possessor)
    FROM _chosen
)
SELECT * RENAME (value AS possessor) FROM _rates_in_corpus('grouped', 'possessor', 'kept_documents')
ORDER BY small, CASE WHEN NOT small THEN rate END DESC, 1;
