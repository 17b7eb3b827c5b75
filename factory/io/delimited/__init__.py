"""Tables of cases in text, as people and spreadsheets save them."""
