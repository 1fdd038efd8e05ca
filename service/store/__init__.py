"""What is on disk. Queries are plain functions of a connection, and `Database` gives them their transaction."""
