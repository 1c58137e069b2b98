-- The views and macros that the named queries stand on. In the DuckDB shell:
--
--   SET VARIABLE run = 'runs/first';
--   .read sql/setup.sql
--
-- Names that start with an underscore are working parts. A view is bound only when a query uses it, so
-- a missing table fails no other query.

-- For an s3:// run the shell needs httpfs. Install it yourself: nothing here downloads it.
SET autoinstall_known_extensions = false;

------------------------------------------------------------------------------------------------------------
-- Whole tables

CREATE OR REPLACE TEMP MACRO _not_a_pattern(path) AS regexp_replace(rtrim(path, '/'), '([\[*?])', '[\1]', 'g');

CREATE OR REPLACE TEMP MACRO _manifests(run) AS TABLE
    SELECT parse_filename(filename, true) AS stage, content::JSON AS manifest
    FROM read_text(_not_a_pattern(run) || '/_stages/*.json');

-- For each table that has files, its shards. They are NULL unless the stage is finished, has all its shards
-- and stands on the present mentions. A shard never changes, so a later write cannot mix into this list.
CREATE OR REPLACE TEMP MACRO _find_tables(run) AS (
    WITH stored AS (
        SELECT parse_path(file)[-2] AS name, parse_filename(file) AS shard
        FROM glob(_not_a_pattern(run) || '/*/part-*.parquet')
    ), stages AS (
        FROM _manifests(run)
    ), listed AS (
        SELECT entry.key AS name, unnest(entry.value) AS shard
        FROM (SELECT unnest(map_entries((manifest -> 'shards')::MAP(VARCHAR, VARCHAR[]))) AS entry FROM stages
              WHERE (manifest ->> 'mentions') = (SELECT manifest ->> 'mentions' FROM stages WHERE stage = 'extract'))
        UNION ALL
        FROM stored WHERE name = 'gold_labels' AND regexp_full_match(shard, 'part-[0-9a-f]{16}\.parquet')
    ), tables AS (
        SELECT name, CASE WHEN count(listed.shard) > 0 AND count(*) FILTER (stored.shard IS NULL) = 0 THEN
            list(_not_a_pattern(run) || '/' || name || '/' || shard ORDER BY shard) FILTER (listed.shard NOT NULL)
        END AS shards
        FROM listed FULL JOIN stored USING (name, shard) GROUP BY name
    )
    SELECT {'run': run, 'shards': map(list(name), list(shards))} FROM tables
);

CREATE OR REPLACE TEMP MACRO _table(tables, name, command) AS TABLE
    FROM read_parquet(coalesce(tables['shards'][name], error(
        CASE WHEN command IS NULL THEN
            format('Extraction into {} is unfinished, or it is not a run. Run the same scan or extract again.',
                   tables['run'])
        WHEN name = 'gold_labels' THEN
            format('The run has no gold labels. Begin with: embodied {} {}', command, tables['run'])
        ELSE
            format('The table {} of {} is absent, unfinished or older than the mentions. Run: embodied {} {}',
                   name, tables['run'], command, tables['run'])
        END)), hive_partitioning = false);

SET VARIABLE _tables = _find_tables(coalesce(getvariable('run'), error('First: SET VARIABLE run = ''RUN'';')));

CREATE OR REPLACE TEMP MACRO _has(name) AS map_contains(getvariable('_tables').shards, name);

CREATE OR REPLACE TEMP TABLE stages AS
    SELECT stage, manifest -> 'settings' AS settings, manifest -> 'balance' AS balance,
           (manifest -> 'lost')::VARCHAR[] AS lost
    FROM _manifests(getvariable('run'))
    WHERE len(list_filter(json_keys(manifest, 'shards'), lambda name: getvariable('_tables').shards[name] IS NULL)) = 0
    QUALIFY (manifest ->> 'mentions') = max(manifest ->> 'mentions') FILTER (stage = 'extract') OVER ();

CREATE OR REPLACE TEMP VIEW documents WITH (defer_binding) AS FROM _table(getvariable('_tables'), 'documents', NULL);
CREATE OR REPLACE TEMP VIEW mentions WITH (defer_binding) AS FROM _table(getvariable('_tables'), 'mentions', NULL);
CREATE OR REPLACE TEMP VIEW failures WITH (defer_binding) AS FROM _table(getvariable('_tables'), 'failures', NULL);
CREATE OR REPLACE TEMP VIEW predictions WITH (defer_binding) AS
    FROM _table(getvariable('_tables'), 'predictions', 'predict');
CREATE OR REPLACE TEMP VIEW pattern_labels WITH (defer_binding) AS
    FROM _table(getvariable('_tables'), 'pattern_labels', 'label patterns');
CREATE OR REPLACE TEMP VIEW llm_labels WITH (defer_binding) AS
    FROM _table(getvariable('_tables'), 'llm_labels', 'label llm');
CREATE OR REPLACE TEMP VIEW gold_labels WITH (defer_binding) AS
    FROM _table(getvariable('_tables'), 'gold_labels', 'annotate export');

------------------------------------------------------------------------------------------------------------
-- Joined views

-- A table named `metadata` adds its columns. It shares one column with `documents`, such as `source`.
-- Its `metadata_date`, if that is a date, serves for documents that have none. The subquery hides the table's
-- `rowid`, on which a field of that name would be joined too.
SET VARIABLE _documents = (
    SELECT CASE WHEN count(*) = 0 THEN 'FROM documents'
                WHEN bool_or(column_name = 'metadata_date' AND data_type = 'DATE') THEN
                    'SELECT * REPLACE (coalesce(date, metadata_date) AS date)
                     FROM documents NATURAL LEFT JOIN (FROM metadata)'
                ELSE 'FROM documents NATURAL LEFT JOIN (FROM metadata)' END
    FROM duckdb_columns() WHERE table_name = 'metadata'
);

CREATE OR REPLACE TEMP VIEW kept_documents WITH (defer_binding) AS
    SELECT * EXCLUDE (excluded_by) FROM query(getvariable('_documents')) WHERE excluded_by IS NULL;

CREATE OR REPLACE TEMP VIEW kept_mentions WITH (defer_binding) AS
    SELECT * EXCLUDE (excluded_by) FROM mentions WHERE excluded_by IS NULL;

CREATE OR REPLACE TEMP VIEW results WITH (defer_binding) AS
    FROM kept_mentions JOIN predictions USING (mention_id) JOIN kept_documents USING (doc_id);

CREATE OR REPLACE TEMP VIEW embodied_mentions WITH (defer_binding) AS
    FROM kept_mentions JOIN (FROM predictions WHERE embodied) USING (mention_id);

-- The same rows as `results`, but quicker: only the few embodied predictions are joined. Every mention has its
-- document; the second LEFT only keeps the joins in this order.
CREATE OR REPLACE TEMP MACRO _outcomes(mentions, predictions, documents) AS TABLE
    SELECT * REPLACE (embodied IS NOT NULL AS embodied)
    FROM query_table(mentions)
    LEFT JOIN (SELECT mention_id, embodied, emotion FROM query_table(predictions) WHERE embodied) USING (mention_id)
    LEFT JOIN query_table(documents) USING (doc_id);

CREATE OR REPLACE TEMP VIEW outcomes WITH (defer_binding) AS FROM _outcomes('kept_mentions', 'predictions', 'kept_documents');

CREATE OR REPLACE TEMP MACRO _wanted(name, value) AS getvariable(name) IS NULL OR value = getvariable(name);

-- With the variable `body_part`, only its mentions. With `emotion`, only that emotion counts as embodied.
CREATE OR REPLACE TEMP VIEW _chosen WITH (defer_binding) AS
    SELECT * REPLACE (embodied AND coalesce(_wanted('emotion', emotion), false) AS embodied)
    FROM outcomes WHERE _wanted('body_part', body_part);

CREATE OR REPLACE TEMP MACRO _limit(rows) AS coalesce(getvariable('limit')::BIGINT, rows);

------------------------------------------------------------------------------------------------------------
-- Labels

-- Gold labels that still fit their mention, one for each. `unseen` rows cannot have trained the model.
CREATE OR REPLACE TEMP VIEW gold WITH (defer_binding) AS
    SELECT g.* EXCLUDE (sentence),
           coalesce(g.split = getvariable('split') OR getvariable('split') = 'all', g.split = 'test'
               OR (SELECT settings ->> 'model' FROM stages WHERE stage = 'predict') = 'bundled') AS unseen
    FROM gold_labels g JOIN kept_mentions m USING (mention_id)
    WHERE g.sentence = m.sentence AND g.label IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY mention_id ORDER BY drawn_by = 'random' DESC, sample DESC) = 1;

-- A source that was never run has no rows. One that is unfinished or stale is an error.
CREATE OR REPLACE TEMP MACRO _labels_of(name, rows) AS TABLE
    FROM query(CASE WHEN _has(name) THEN 'SELECT mention_id, label FROM ' || rows
               ELSE 'SELECT '''' AS mention_id, '''' AS label WHERE false' END);

CREATE OR REPLACE TEMP VIEW weak_labels WITH (defer_binding) AS
    SELECT 'patterns' AS source, * FROM _labels_of('pattern_labels', 'pattern_labels') WHERE label IS NOT NULL
    UNION ALL SELECT 'llm', * FROM _labels_of('llm_labels', 'llm_labels') WHERE label IS NOT NULL;

CREATE OR REPLACE TEMP VIEW labels WITH (defer_binding) AS
    FROM weak_labels UNION ALL SELECT 'gold', * FROM _labels_of('gold_labels', 'gold');

------------------------------------------------------------------------------------------------------------
-- Intervals. docs/statistics.md gives the formulas.

CREATE OR REPLACE TEMP MACRO _min_clusters() AS 10;
CREATE OR REPLACE TEMP MACRO _min_effective_clusters() AS 5;
CREATE OR REPLACE TEMP MACRO _min_mentions() AS 30;

CREATE OR REPLACE TEMP MACRO _names_author(name) AS
    regexp_full_match(name, '(author|user|blogger|participant|speaker)(_?(id|name))?|screen_name');

CREATE OR REPLACE TEMP MACRO _known(author) AS nullif(nullif(author::VARCHAR, ''), '[deleted]');

-- What is taken as independent: the first of authors, documents and passages that has enough members in some
-- value of the field. Shards come in the order of their fingerprints, so the first rows are a fair sample.
CREATE OR REPLACE TEMP MACRO _choose_unit(documents, field) AS (
    WITH _sample AS (
        SELECT coalesce(UNPACK(COLUMNS(lambda name: name = '_none' OR name = field))) AS value,
               coalesce(UNPACK(_known(COLUMNS(lambda name: name = '_none' OR _names_author(name))))) AS author
        FROM (SELECT *, NULL AS _none FROM query_table(documents) LIMIT 1_000_000)
    )
    SELECT CASE WHEN max(authors) >= _min_clusters() THEN 'authors'
                WHEN max(members) >= _min_clusters() THEN 'documents' ELSE 'passages' END
    FROM (SELECT count(DISTINCT author) AS authors, count(*) AS members FROM _sample GROUP BY value)
);

SET VARIABLE _corpus_unit = _choose_unit('kept_documents', '_all');

CREATE OR REPLACE TEMP MACRO _unit(unit) AS coalesce(getvariable('cluster'), unit, getvariable('_corpus_unit'));

-- Each mention with its `value` of the field and its `cluster`. A document with no author is its own cluster.
CREATE OR REPLACE TEMP MACRO _clustered(rows, field, unit) AS TABLE
    SELECT mention_id, body_part, embodied, emotion, COLUMNS(lambda name: name = field) AS value,
           CASE WHEN _unit(unit) = 'passages' THEN doc_id || ':' || sentence_index // 50
           ELSE coalesce(UNPACK(_known(COLUMNS(lambda name: CASE
               WHEN _unit(unit) = 'authors' THEN _names_author(name)
               WHEN _unit(unit) IN ('documents', 'passages') THEN name = 'doc_id'
               ELSE name = _unit(unit) END))), doc_id) END AS cluster
    FROM (SELECT *, 'all' AS _all FROM query_table(rows));

-- The 97.5th percentile of Student's t, by Fisher's series.
CREATE OR REPLACE TEMP MACRO _t(df) AS 1.959964 + (2.372272 + (2.822499 + (2.555850 + 1.589534 / df) / df) / df) / df;

-- `cells` has one row for each value and cluster, with `n` mentions of which `y` count.
CREATE OR REPLACE TEMP MACRO _intervals(cells, unit) AS TABLE
    WITH sums AS (
        SELECT value, sum(n)::BIGINT AS mentions, sum(y)::BIGINT AS embodied, count(*) AS clusters,
               sum(y * y) AS yy, sum(y * n) AS yn, sum(n * n) AS nn, sum(n * n * n) AS nnn
        FROM (SELECT value, n::DOUBLE AS n, y::DOUBLE AS y FROM query_table(cells)) GROUP BY value
    ), shares AS (
        SELECT *, embodied / mentions AS rate, nn / mentions ^ 2 AS w2, nnn / mentions ^ 3 AS w3,
               clusters >= _min_clusters() AS enough
        FROM sums
    ), design AS (
        SELECT *, CASE WHEN enough THEN _t(1 / w2) ELSE 1.959964 END AS t,
               CASE WHEN enough AND embodied NOT IN (0, mentions) THEN greatest(1,
                   (yy - 2 * rate * yn + rate ^ 2 * nn) * w2 / (w2 - 2 * w3 + w2 ^ 2) / (embodied * (1 - rate)))
               ELSE 1 END AS design_effect
        FROM shares
    ), wilson AS (
        SELECT *, k + 1 AS scale, rate + k / 2 AS centre, sqrt(k * rate * (1 - rate) + k * k / 4) AS reach
        FROM (SELECT *, t * t * design_effect / mentions AS k FROM design)
    )
    SELECT value, mentions, embodied, rate,
           CASE WHEN embodied = 0 THEN 0 ELSE (centre - reach) / scale END AS rate_low,
           CASE WHEN embodied = mentions THEN 1 ELSE (centre + reach) / scale END AS rate_high,
           clusters,
           CASE WHEN enough THEN _unit(unit) ELSE 'mentions' END AS rests_on,
           NOT enough OR 1 / w2 < _min_effective_clusters() OR mentions < _min_mentions() AS small,
           design_effect AS _design_effect, t AS _t
    FROM wilson;

-- The embodied rate for each value of a column, for any rows of `results` or `outcomes`.
CREATE OR REPLACE TEMP MACRO rates(rows, field, unit := NULL) AS TABLE
    WITH _cells AS (
        SELECT value, count(*) AS n, sum(embodied::INTEGER) AS y
        FROM _clustered(rows, field, unit) GROUP BY value, cluster
    )
    SELECT * EXCLUDE (_design_effect, _t) FROM _intervals('_cells', unit);

-- The rates with their words: those of the whole corpus, or for a document's field those of each value.
CREATE OR REPLACE TEMP MACRO _rates_in_corpus(rows, field, corpus_words, unit := NULL) AS TABLE
    SELECT value, mentions, embodied, rate, rate_low, rate_high, words,
           1e6 * embodied / nullif(words, 0) AS per_million_words, clusters, rests_on, small
    FROM rates(rows, field, unit := unit), (SELECT sum(words)::BIGINT AS words FROM query_table(corpus_words));

CREATE OR REPLACE TEMP MACRO _rates_of_documents(rows, field, documents, unit) AS TABLE
    SELECT w.value, coalesce(mentions, 0) AS mentions, coalesce(embodied, 0) AS embodied, rate, rate_low, rate_high,
           words, 1e6 * coalesce(embodied, 0) / nullif(words, 0) AS per_million_words,
           coalesce(clusters, 0) AS clusters, rests_on, coalesce(small, true) AS small
    FROM rates(rows, field, unit := unit) r RIGHT JOIN (
        SELECT value, sum(words)::BIGINT AS words
        FROM (SELECT COLUMNS(lambda name: name = field) AS value, words FROM query_table(documents)) GROUP BY value
    ) w ON r.value IS NOT DISTINCT FROM w.value;

-- Side a against side b, in all and for each body part. `tagged` has body_part, side, cluster and embodied.
-- Newcombe's interval for a difference, with the correlation that shared clusters bring.
CREATE OR REPLACE TEMP MACRO _compare(tagged, unit_a, unit_b) AS TABLE
    WITH by_part AS (
        SELECT body_part, cluster, sum((side = 'a')::INTEGER) AS na, sum((side = 'a' AND embodied)::INTEGER) AS ya,
               sum((side = 'b')::INTEGER) AS nb, sum((side = 'b' AND embodied)::INTEGER) AS yb
        FROM query_table(tagged) GROUP BY ALL
    ), paired AS MATERIALIZED (
        SELECT body_part, na::DOUBLE AS na, ya::DOUBLE AS ya, nb::DOUBLE AS nb, yb::DOUBLE AS yb FROM (
            FROM by_part UNION ALL SELECT '(all)', cluster, sum(na), sum(ya), sum(nb), sum(yb) FROM by_part GROUP BY cluster)
    ), _cells_a AS (SELECT body_part AS value, na AS n, ya AS y FROM paired WHERE na > 0
    ), _cells_b AS (SELECT body_part AS value, nb AS n, yb AS y FROM paired WHERE nb > 0
    ), sides AS (
        SELECT value AS body_part, a, b FROM _intervals('_cells_a', unit_a) a
        FULL JOIN _intervals('_cells_b', unit_b) b USING (value)
    ), shared AS (
        SELECT body_part, sum(ea * eb) / nullif(sqrt(sum(ea * ea) * sum(eb * eb)), 0) AS r
        FROM (SELECT body_part, ya - a.rate * na AS ea, yb - b.rate * nb AS eb FROM paired JOIN sides USING (body_part))
        GROUP BY body_part
    ), reaches AS (
        SELECT *, a.rate - a.rate_low AS a_down, a.rate_high - a.rate AS a_up,
               b.rate - b.rate_low AS b_down, b.rate_high - b.rate AS b_up, a.rate - b.rate AS difference,
               CASE WHEN 'mentions' IN (a.rests_on, b.rests_on) THEN 0 ELSE least(coalesce(r, 0), 1) END AS rho
        FROM sides JOIN shared USING (body_part)
    )
    SELECT body_part, coalesce(a.mentions, 0) AS mentions_a, coalesce(a.embodied, 0) AS embodied_a, a.rate AS rate_a,
           coalesce(b.mentions, 0) AS mentions_b, coalesce(b.embodied, 0) AS embodied_b, b.rate AS rate_b, difference,
           difference - sqrt((a_down - b_up) ^ 2 + 2 * (1 - rho) * a_down * b_up) AS difference_low,
           difference + sqrt((a_up - b_down) ^ 2 + 2 * (1 - rho) * a_up * b_down) AS difference_high,
           concat_ws(' and ', a.rests_on, nullif(b.rests_on, coalesce(a.rests_on, ''))) AS rests_on,
           coalesce(a.small OR b.small, true) AS small
    FROM reaches ORDER BY body_part <> '(all)', mentions_a + mentions_b DESC, body_part;

-- The word in brackets. Offsets count characters from 0.
CREATE OR REPLACE TEMP MACRO marked(sentence, char_start, char_end) AS
    sentence[:char_start] || '[' || sentence[char_start + 1:char_end] || ']' || sentence[char_end + 1:];

-- A histogram's most frequent key. A tie goes to the first in the alphabet, so that results repeat.
CREATE OR REPLACE TEMP MACRO _commonest(counts) AS
    map_keys(counts)[list_position(map_values(counts), list_max(map_values(counts)))];
