"""The engines for American options and cash dividends, beside other libraries."""
