"""Parameter spaces, and the Parquet datasets that Ray tasks solve from them."""
