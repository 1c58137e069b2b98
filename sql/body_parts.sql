-- How often each body part is mentioned (the paper's Table 9).
WITH counts AS (SELECT body_part, count(*) AS mentions FROM kept_mentions GROUP BY body_part)
SELECT *, mentions / sum(mentions) OVER () AS share,
       1e6 * mentions / (SELECT sum(words) FROM kept_documents) AS per_million_words
FROM counts ORDER BY mentions DESC, body_part;
