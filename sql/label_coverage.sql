-- For each source of labels, how many of the kept mentions it labels.
SELECT source, count(label) AS labelled, count(*) FILTER (label = 'embodied') AS embodied,
       count(*) FILTER (label = 'neutral') AS neutral,
       mentions, labelled / nullif(mentions, 0) AS coverage
FROM unnest(['patterns', 'llm', 'gold']) WITH ORDINALITY sources(source, place) LEFT JOIN labels USING (source)
CROSS JOIN (SELECT count(*) AS mentions FROM kept_mentions)
GROUP BY source, place, mentions ORDER BY place;
