"""Reads the files that districts send as records, and writes results in the formats that they use.

`reading.read` is the way in, and `writing.encode` the way out. A file passes through four stages:

1. Bytes become tables of text (`chunks`). `opening` picks the reader by content: `delimited` and `workbooks`,
   which find their table with `headings` and `grids`; `documents` and `nesting` for JSON; `frames` for Parquet
   and pandas; `fhir` and its `resources`.
2. Headers become a plan of which column is which field or key (`plans`). `matching` makes it from the `mapping`,
   the known `registries` and the study's `names`, and the `planner` keeps it for the next file.
3. `steps` and `joining` follow the plan, to one row for each visit.
4. `records` surveys all those rows, since a column has one unit and one order of dates, and then converts them:
   `fields` with `values`, `cells` and `units`, ids and dates with `keys` and `dates`.

All stages report to one `summary`, heed the `limits`, compare text with `words` and hold rows in a `spool`.
`drafting` stops after stage 2, to propose a mapping. `writing` draws on `spreadsheets`, FHIR `assessments` and
`problems`, the file of rows to fix and send again.
"""
