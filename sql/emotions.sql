-- How many embodied mentions show each emotion.
-- @body_part  Only mentions of this part.
SELECT emotion, count(*) AS mentions, count(*) / sum(count(*)) OVER () AS share
FROM embodied_mentions WHERE _wanted('body_part', body_part) GROUP BY emotion ORDER BY mentions DESC, emotion;
