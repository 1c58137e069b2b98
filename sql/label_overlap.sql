-- For each pair of label sources, the mentions that both label, and how often they conflict.
WITH known AS MATERIALIZED (FROM labels)
SELECT a.source AS source_a, b.source AS source_b, count(*) AS overlap,
       count(*) FILTER (a.label <> b.label) AS conflicts, 1 - conflicts / overlap AS agreement
FROM known a JOIN known b USING (mention_id) WHERE a.source > b.source
GROUP BY source_a, source_b ORDER BY source_a DESC, source_b DESC;
