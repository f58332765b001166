import numpy as np
import pandas as pd
import sqlalchemy as sql


def music(albums=24, seed=0):
    """An album has one genre, and its tracks have neighbouring ids. The price follows the length."""
    random = np.random.default_rng(seed)
    album = np.arange(1, albums + 1).repeat(6)
    genre_of_album, seconds = random.integers(1, 4, albums + 1), random.integers(60, 600, len(album))
    track = {"TrackId": np.arange(1, len(album) + 1), "AlbumId": album, "GenreId": genre_of_album[album]}
    track |= {"Seconds": seconds, "Price": np.where(seconds > 300, 1.99, 0.99)}
    return {
        "Album": pd.DataFrame({"AlbumId": range(1, albums + 1), "Title": [f"Volume {n} live" for n in range(albums)]}),
        "Genre": pd.DataFrame({"GenreId": [1, 2, 3], "Name": ["Rock", "Jazz", "Folk"]}),
        "Track": pd.DataFrame(track).convert_dtypes(),
    }


def with_gaps(frame, *columns, every=7):
    frame = frame.convert_dtypes()
    for number, column in enumerate(columns):
        frame.loc[frame.index[number::every], column] = None
    return frame


SCHEMA = [
    'CREATE TABLE "Album" ("AlbumId" integer PRIMARY KEY, "Title" text)',
    'CREATE TABLE "Genre" ("GenreId" integer PRIMARY KEY, "Name" text)',
    """CREATE TABLE "Track" ("TrackId" integer PRIMARY KEY, "AlbumId" integer REFERENCES "Album",
       "GenreId" integer REFERENCES "Genre", "Seconds" integer, "Price" numeric(10, 2))""",
]


def store(tables, url, seed=0):
    """In a shuffled order, as a database may keep them."""
    with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
        for statement in SCHEMA:
            connection.exec_driver_sql(statement)
        for name, frame in tables.items():
            frame.sample(frac=1, random_state=seed).to_sql(name, connection, if_exists="append", index=False)
