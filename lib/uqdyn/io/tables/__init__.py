"""Reading tables of sensor data. `reader.read_table` passes a file through these stages.

1. Parse it into a `cells.RawTable`, without interpreting values. `binary` reads Parquet and
   workbooks. For text, `text_layout` selects the separator from the first lines, and `delimited`
   parses all lines with pyarrow and verifies their field counts. `header` classifies the leading
   rows of text and workbooks as title, names, units or data.
2. `time_columns` selects the columns that hold the time.
3. `numeric` converts the other columns to float64, and reports undeclared sentinels.
4. `time_parsing` converts the time columns to the index.
5. `core.long_format` verifies that the rows form one series.

A stage that finds two valid interpretations raises a ValueError that names the resolving option.
"""
