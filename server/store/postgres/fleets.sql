
-- A fleet's Store. Each procedure begins with the four arguments of checked_fleet.

-- A reader of the history, which any epoch will do for, has NULL as `own_epoch`.
CREATE FUNCTION grove.checked_fleet(
  known_version bigint, fleet_name text, own_epoch bigint, acknowledged bigint)
RETURNS grove.fleets LANGUAGE plpgsql AS $$
DECLARE
  stored grove.fleets;
BEGIN
  PERFORM grove.check_format(known_version);
  SELECT * INTO stored FROM grove.fleets WHERE name = fleet_name;
  IF coalesce(stored.commits, 0) < acknowledged THEN
    RAISE 'it has gone back in time: fleet % has % of the % commits that were acknowledged',
      fleet_name, coalesce(stored.commits, 0), acknowledged USING ERRCODE = 'GR003';
  ELSIF NOT FOUND OR stored.epoch <> own_epoch THEN
    RAISE 'this server does not own fleet %', fleet_name USING ERRCODE = 'GR002';
  END IF;
  RETURN stored;
END $$;

-- A NULL value deletes its row. Rows are found by subqueries, since the plan of a join would depend
-- on what the tables held when it was made.
CREATE FUNCTION grove.write(
  f bigint, kinds bigint[], keys bytea[], state_values bytea[],
  new_places bigint[], new_times bigint[], new_values bytea[],
  old_places bigint[], old_times bigint[], old_values bytea[],
  gone_tags bytea[], gone_tag_places bigint[], new_tags bytea[], new_tag_places bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF array_position(state_values, NULL) IS NOT NULL THEN
    DELETE FROM grove.state WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM grove.state WHERE fleet = f AND kind = u.kind AND key = u.key)
      FROM unnest(kinds, keys, state_values) u (kind, key, value) WHERE u.value IS NULL));
  END IF;
  INSERT INTO grove.state
  SELECT f, * FROM unnest(kinds, keys, state_values) u (kind, key, value) WHERE value IS NOT NULL
  ON CONFLICT (fleet, kind, key) DO UPDATE SET value = excluded.value;

  IF array_position(old_values, NULL) IS NOT NULL THEN
    DELETE FROM grove.history WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM grove.history WHERE fleet = f AND place = u.place)
      FROM unnest(old_places, old_values) u (place, value) WHERE u.value IS NULL));
  END IF;
  IF cardinality(old_places) > 0 THEN
    INSERT INTO grove.history
    SELECT f, * FROM unnest(old_places, old_times, old_values) u (place, unix_ns, value)
    WHERE value IS NOT NULL
    ON CONFLICT (fleet, place) DO UPDATE SET unix_ns = excluded.unix_ns, value = excluded.value;
  END IF;
  IF cardinality(new_places) > 0 THEN
    INSERT INTO grove.history SELECT f, unnest(new_places), unnest(new_times), unnest(new_values);
  END IF;

  IF cardinality(gone_tags) > 0 THEN
    DELETE FROM grove.history_tags WHERE ctid = ANY (ARRAY(
      SELECT (
        SELECT ctid FROM grove.history_tags WHERE fleet = f AND tag = u.tag AND place = u.place)
      FROM unnest(gone_tags, gone_tag_places) u (tag, place)));
  END IF;
  IF cardinality(new_tags) > 0 THEN
    INSERT INTO grove.history_tags SELECT f, unnest(new_tags), unnest(new_tag_places);
  END IF;
END $$;

CREATE PROCEDURE grove.store(
  known_version bigint, fleet_name text, own_epoch bigint, acknowledged bigint, own_attempt bigint,
  kinds bigint[], keys bytea[], state_values bytea[],
  new_places bigint[], new_times bigint[], new_values bytea[],
  old_places bigint[], old_times bigint[], old_values bytea[],
  gone_tags bytea[], gone_tag_places bigint[], new_tags bytea[], new_tag_places bigint[],
  INOUT commit_count bigint = NULL)
LANGUAGE plpgsql AS $$
DECLARE
  f integer;
BEGIN
  -- The row's lock holds a claim off until the commit.
  UPDATE grove.fleets SET commits = commits + 1, attempt = own_attempt
  WHERE name = fleet_name AND epoch = own_epoch AND commits >= acknowledged
    AND attempt < own_attempt
  RETURNING id, commits INTO f, commit_count;
  IF NOT FOUND THEN
    PERFORM grove.checked_fleet(known_version, fleet_name, own_epoch, acknowledged);
    RAISE 'a later attempt has been committed';
  END IF;
  PERFORM grove.check_format(known_version);
  PERFORM grove.write(f, kinds, keys, state_values, new_places, new_times, new_values,
    old_places, old_times, old_values, gone_tags, gone_tag_places, new_tags, new_tag_places);
  COMMIT;
END $$;

-- The rows of one table from `first_key` on, until they exceed `most_bytes`.
CREATE PROCEDURE grove.scan(
  known_version bigint, fleet_name text, own_epoch bigint, acknowledged bigint,
  own_kind bigint, first_key bytea, most_bytes bigint,
  INOUT keys bytea[] = '{}', INOUT state_values bytea[] = '{}', INOUT more boolean = false,
  INOUT commit_count bigint = NULL)
LANGUAGE plpgsql AS $$
DECLARE
  f integer;
  item record;
BEGIN
  SELECT id, commits INTO f, commit_count
  FROM grove.checked_fleet(known_version, fleet_name, own_epoch, acknowledged);
  FOR item IN
    SELECT key, value FROM grove.state WHERE fleet = f AND kind = own_kind AND key >= first_key
    ORDER BY key
  LOOP
    keys := array_append(keys, item.key);
    state_values := array_append(state_values, item.value);
    most_bytes := most_bytes - length(item.key) - length(item.value);
    more := most_bytes < 0;
    EXIT WHEN more;
  END LOOP;
  COMMIT;
END $$;

-- What a writer must know of the history: its highest position, the last position of each tag up to
-- its limit, and the rows at those and at `wanted`.
CREATE PROCEDURE grove.look_up(
  known_version bigint, fleet_name text, own_epoch bigint, acknowledged bigint,
  wanted bigint[], tags bytea[], limits bigint[],
  INOUT highest bigint = NULL, INOUT tag_places bigint[] = NULL,
  INOUT places bigint[] = NULL, INOUT entries bytea[] = NULL)
LANGUAGE plpgsql AS $$
DECLARE
  f integer := (grove.checked_fleet(known_version, fleet_name, own_epoch, acknowledged)).id;
BEGIN
  SELECT place INTO highest FROM grove.history WHERE fleet = f ORDER BY place DESC LIMIT 1;
  tag_places := ARRAY(
    SELECT (
      SELECT place FROM grove.history_tags WHERE fleet = f AND tag = u.tag AND place <= u.high
      ORDER BY place DESC LIMIT 1)
    FROM unnest(tags, limits) u (tag, high));
  SELECT array_agg(u.place),
    array_agg((SELECT value FROM grove.history WHERE fleet = f AND place = u.place))
  INTO places, entries FROM unnest(wanted || tag_places) u (place) WHERE u.place IS NOT NULL;
  COMMIT;
END $$;

-- The position from which on nothing was appended before `since_ns`, by bisection.
CREATE FUNCTION grove.first_since(f integer, since_ns bigint, low bigint, high bigint)
RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
  middle bigint;
  item record;
BEGIN
  WHILE low <= high LOOP
    middle := low + (high - low) / 2;
    SELECT place, unix_ns INTO item FROM grove.history
    WHERE fleet = f AND place BETWEEN middle AND high ORDER BY place LIMIT 1;
    IF item.unix_ns < since_ns THEN
      low := item.place + 1;
    ELSE
      high := middle - 1;
    END IF;
  END LOOP;
  RETURN low;
END $$;

-- The entries from `low` to `high` that have all of `tags`, as they are at one moment. If it stops
-- early, `rest` is where to go on.
CREATE PROCEDURE grove.search(
  known_version bigint, fleet_name text, own_epoch bigint, acknowledged bigint,
  tags bytea[], low bigint, high bigint, up boolean, since_ns bigint, until_ns bigint,
  most_entries bigint, most_bytes bigint, most_seeks bigint,
  INOUT summary bytea = NULL, INOUT places bigint[] = '{}', INOUT entries bytea[] = '{}',
  INOUT rest bigint = NULL)
LANGUAGE plpgsql AS $$
DECLARE
  f integer;
  item record;
  items refcursor;
  hit bigint;
  own_tag bytea;
  agreeing integer := 0;
BEGIN
  COMMIT;
  SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
  f := (grove.checked_fleet(known_version, fleet_name, own_epoch, acknowledged)).id;
  SELECT value INTO summary FROM grove.history WHERE fleet = f AND place = 0;
  IF since_ns IS NOT NULL THEN
    low := grove.first_since(f, since_ns, low, high);
  END IF;
  IF until_ns IS NOT NULL THEN
    high := grove.first_since(f, until_ns, low, high) - 1;
  END IF;

  IF cardinality(tags) = 0 THEN
    IF up THEN
      OPEN items NO SCROLL FOR SELECT place, value FROM grove.history
      WHERE fleet = f AND place BETWEEN low AND high ORDER BY place;
    ELSE
      OPEN items NO SCROLL FOR SELECT place, value FROM grove.history
      WHERE fleet = f AND place BETWEEN low AND high ORDER BY place DESC;
    END IF;
    LOOP
      FETCH items INTO item;
      EXIT WHEN NOT FOUND;
      IF cardinality(places) = most_entries OR most_bytes < 0 THEN
        rest := item.place;
        EXIT;
      END IF;
      places := array_append(places, item.place);
      entries := array_append(entries, item.value);
      most_bytes := most_bytes - length(item.value);
    END LOOP;
  ELSE
    -- Each tag in turn moves `rest` to its own next position, until all agree.
    rest := CASE WHEN up THEN low ELSE high END;
    FOR seek IN 0 .. most_seeks - 1 LOOP
      own_tag := tags[1 + seek % cardinality(tags)];
      IF up THEN
        SELECT place INTO hit FROM grove.history_tags
        WHERE fleet = f AND tag = own_tag AND place BETWEEN rest AND high ORDER BY place LIMIT 1;
      ELSE
        SELECT place INTO hit FROM grove.history_tags
        WHERE fleet = f AND tag = own_tag AND place BETWEEN low AND rest
        ORDER BY place DESC LIMIT 1;
      END IF;
      agreeing := CASE WHEN hit = rest THEN agreeing + 1 ELSE 1 END;
      rest := hit;
      EXIT WHEN rest IS NULL;
      CONTINUE WHEN agreeing < cardinality(tags);
      EXIT WHEN cardinality(places) = most_entries OR most_bytes < 0;
      SELECT value INTO item FROM grove.history WHERE fleet = f AND place = rest;
      IF FOUND THEN
        places := array_append(places, rest);
        entries := array_append(entries, item.value);
        most_bytes := most_bytes - length(item.value);
      END IF;
      rest := rest + CASE WHEN up THEN 1 ELSE -1 END;
      agreeing := 0;
    END LOOP;
  END IF;
  COMMIT;
END $$;
