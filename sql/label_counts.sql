-- Gold labels by split (the paper's Table 1).
SELECT CASE WHEN grouping(split) = 1 THEN 'total' ELSE split END AS split,
       count(*) FILTER (label = 'embodied') AS embodied, count(*) FILTER (label = 'neutral') AS neutral,
       count(*) AS mentions, embodied / nullif(mentions, 0) AS embodied_share
FROM gold GROUP BY ROLLUP (split)
ORDER BY list_position(['train', 'dev', 'test'], gold.split);
