-- Two groups compared, in all and for each body part: the rate of a minus the rate of b.
-- @field      The field that tells the groups apart, such as gender or possessor. Required.
-- @a          The first group's value. Required.
-- @b          The second group's value. Required.
-- @emotion    Count only this emotion as embodied.
-- @cluster    What is independent: documents, passages or a field. Default: authors, if there are enough.
SET VARIABLE _field_unit = _choose_unit('kept_documents', getvariable('field'));

WITH tagged AS (
    SELECT body_part, embodied, cluster,
           CASE lower(value::VARCHAR) WHEN lower(getvariable('a')::VARCHAR) THEN 'a'
                                      WHEN lower(getvariable('b')::VARCHAR) THEN 'b' END AS side
    FROM _clustered('_chosen', getvariable('field'), getvariable('_field_unit')) WHERE side IS NOT NULL
)
FROM _compare('tagged', getvariable('_field_unit'), getvariable('_field_unit'));
