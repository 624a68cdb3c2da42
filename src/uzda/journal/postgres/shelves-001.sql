-- The tables of all shelves. Code sees only views, which show and take the rows of its transaction's shelf.
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;

CREATE FUNCTION shelf() RETURNS bigint LANGUAGE sql STABLE RETURN current_setting('uzda.shelf')::bigint;
CREATE FUNCTION next_number() RETURNS bigint LANGUAGE sql
AS 'UPDATE shelves SET counter = counter + 1 WHERE id = shelf() RETURNING counter';
CREATE DOMAIN shelf AS bigint NOT NULL DEFAULT shelf();

-- The words are stemmed already.
CREATE TABLE all_words (rowid bigint, name text, text text, more text,
    lexemes tsvector GENERATED ALWAYS AS (to_tsvector('simple', name || ' ' || text || ' ' || more)) STORED,
    size integer GENERATED ALWAYS AS (cardinality(array_remove(string_to_array(name || ' ' || text || ' ' || more, ' '), ''))) STORED,
    shelf shelf, PRIMARY KEY (shelf, rowid));
CREATE INDEX ON all_words USING gin (lexemes);
CREATE TABLE all_vectors (entry bigint, model text NOT NULL, vector halfvec NOT NULL, shelf shelf, PRIMARY KEY (shelf, entry));

CREATE TABLE all_memories (number bigint DEFAULT next_number(), line bigint, successor bigint, state text NOT NULL,
    key text, gist text, topic text, run text, expires float8, used float8 NOT NULL, model text NOT NULL,
    body text NOT NULL, shelf shelf, PRIMARY KEY (shelf, number));
CREATE INDEX ON all_memories (shelf, line);
CREATE INDEX ON all_memories (shelf, run);
CREATE INDEX ON all_memories (shelf, expires) WHERE expires IS NOT NULL;
CREATE INDEX ON all_memories (shelf, state, model);
CREATE INDEX ON all_memories USING hash (key);
CREATE INDEX ON all_memories USING hash (gist);
CREATE INDEX ON all_memories USING hash (topic);
CREATE TABLE all_untold (run text, shelf shelf, PRIMARY KEY (shelf, run));
CREATE TABLE all_log (at float8 NOT NULL, "user" text NOT NULL, action text NOT NULL, ids text NOT NULL, run text,
    rowid bigserial, shelf shelf, PRIMARY KEY (shelf, rowid));

CREATE TABLE all_files (path text, stamp text NOT NULL, fault text NOT NULL, warnings text NOT NULL, shelf shelf,
    PRIMARY KEY (shelf, path));
CREATE TABLE all_versions (id bigint DEFAULT next_number(), path text NOT NULL, number integer NOT NULL,
    current integer NOT NULL, digest text NOT NULL, model text NOT NULL, meta text NOT NULL, at float8 NOT NULL,
    shelf shelf, PRIMARY KEY (shelf, id));
CREATE INDEX ON all_versions (shelf, path);
CREATE TABLE all_chunks (id bigint, text text NOT NULL, heading text NOT NULL, place text NOT NULL, shelf shelf,
    PRIMARY KEY (shelf, id));
CREATE TABLE all_passes (ended float8 NOT NULL, shelf shelf);

DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY '{words,vectors,memories,untold,log,files,versions,chunks,passes}'::text[] LOOP
        EXECUTE format('ALTER TABLE all_%s ADD FOREIGN KEY (shelf) REFERENCES shelves (id) ON DELETE CASCADE', name);
        EXECUTE format('CREATE VIEW %s AS SELECT * FROM all_%s WHERE shelf = shelf()', name, name);
    END LOOP;
END $$;

-- As in SQLite, a field can be read straight from JSON text.
CREATE FUNCTION field(body text, name text) RETURNS text LANGUAGE sql IMMUTABLE RETURN body::json ->> name;
CREATE OPERATOR ->> (FUNCTION = field, LEFTARG = text, RIGHTARG = text);
