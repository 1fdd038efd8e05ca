"""The papers' networks on lags, as a kind of member."""
