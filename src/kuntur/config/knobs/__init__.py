"""The knobs that Kuntur honours. Each module here holds the table, `KNOBS`, of one area."""
