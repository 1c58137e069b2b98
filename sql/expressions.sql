-- Typical expressions among embodied mentions, such as "heart pounding" and "rolled my eyes".
-- An expression is the word with the content word that follows it, or with the one before its possessor.
-- @body_part  Only this part.
-- @emotion    Only this emotion.
-- @limit      How many rows. Default: 30.
WITH windows AS (
    SELECT doc_id, body_part, emotion, lower(sentence[char_start + 1:char_end]) AS word,
           string_split(lower(sentence[greatest(char_start - 45, 1):char_start - 1]), ' ') AS before,
           string_split(lower(sentence[char_end + 1:char_end + 40]), ' ') AS after, possessor
    FROM embodied_mentions WHERE _wanted('body_part', body_part) AND _wanted('emotion', emotion)
), neighbours AS (
    -- "heart was pounding" is "heart pounding", and "a smile on my face" keeps its preposition.
    SELECT *, CASE WHEN after[1] = '' THEN rtrim(list_filter(after[2:6], lambda each: each NOT IN (
               'is', 'are', 'was', 'were', 'be', 'been', 'has', 'have', 'had', 'will', 'would', 'could', 'can', 'just',
               'still', 'all', 'so', 'to', 'start', 'starts', 'started', 'begin', 'begins', 'began', 'keeps', 'kept',
               'get', 'gets', 'got', 'suddenly', 'literally', 'really', 'almost', 'nearly', 'always'))[1],
               '.,;:!?"”)*') END AS next,
           before[-2] IN ('on', 'in', 'to', 'into', 'from', 'of', 'off', 'down', 'up', 'over', 'across', 'through', 'at',
               'with', 'around', 'behind', 'under', 'against', 'onto', 'upon', 'out') AS linked,
           CASE WHEN before[-1] = possessor THEN ltrim(before[CASE WHEN linked THEN -3 ELSE -2 END], '"“(*') END AS previous
    FROM windows
), phrases AS (
    SELECT doc_id, body_part, emotion, unnest([
               {'content': next, 'lead': NULL, 'owner': NULL},
               {'content': previous, 'lead': CASE WHEN linked THEN before[-2] ELSE '' END, 'owner': possessor}
           ], recursive := true), word
    FROM neighbours
), counted AS (
    SELECT body_part, word, content, lead, count(*) AS mentions, count(DISTINCT hash(doc_id)) AS documents,
           histogram(owner) AS owners, histogram(emotion) AS emotions
    FROM phrases
    WHERE regexp_full_match(content, '[\pL-]+') AND content NOT IN (
        'a', 'an', 'the', 'and', 'or', 'but', 'as', 'if', 'when', 'while', 'that', 'which', 'who', 'what', 'how', 'because',
        'so', 'then', 'than', 'like', 'not', 'no', 'i', 'me', 'you', 'he', 'him', 'she', 'it', 'we', 'us', 'they', 'them',
        'my', 'your', 'his', 'her', 'its', 'our', 'their', 'this', 'these', 'there', 'on', 'in', 'to', 'into', 'from',
        'of', 'off', 'down', 'up', 'over', 'across', 'through', 'at', 'with', 'for', 'by', 'about', 'around', 'out',
        'back', 'after', 'before', 'until', 'again', 'now', 'all', 'is', 'are', 'was', 'were', 'be', 'has', 'have', 'had',
        'do', 'does', 'did', 'make', 'makes', 'made', 'making', 'feel', 'feels', 'felt', 'see', 'saw', 'get', 'got', '-', '--')
    GROUP BY body_part, word, content, lead
    ORDER BY documents DESC, mentions DESC, word, content, lead LIMIT _limit(30)
)
SELECT CASE WHEN lead IS NULL THEN word || ' ' || content
            ELSE concat_ws(' ', content, nullif(lead, ''), _commonest(owners), word) END AS expression,
       body_part, mentions, documents, _commonest(emotions) AS usual_emotion
FROM counted ORDER BY documents DESC, mentions DESC, expression;
