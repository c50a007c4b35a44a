
-- Directory::Exchange, which waits for no row that someone else has locked.

-- An INSERT would wait for another of the same key that is not committed.
CREATE FUNCTION grove.may_insert(key text) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(1198682998, hashtext(key))
$$;

CREATE FUNCTION grove.renew(self grove.servers, joins boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE grove.servers
  SET (address, version, lease_ms, beat, draining) =
    (self.address, self.version, self.lease_ms, self.beat, self.draining)
  WHERE id = (
    SELECT id FROM grove.servers WHERE id = self.id AND beat < self.beat FOR UPDATE SKIP LOCKED);
  IF FOUND THEN
    RETURN true;
  ELSIF NOT (joins AND grove.may_insert('server ' || self.id)) THEN
    RETURN false;
  END IF;
  INSERT INTO grove.servers SELECT self.*
  WHERE NOT EXISTS (SELECT FROM grove.servers WHERE id = self.id);
  RETURN FOUND;
END $$;

CREATE PROCEDURE grove.exchange(
  known_version bigint, self_id text, self_address text, self_version text, self_lease_ms bigint,
  self_beat bigint, self_draining boolean, joins boolean,
  evicted text[], evicted_beats bigint[], released text[], released_epochs bigint[],
  new_fleets text[], claimed text[], from_epochs bigint[], to_epochs bigint[], leaves boolean,
  INOUT ids text[] = NULL, INOUT addresses text[] = NULL, INOUT versions text[] = NULL,
  INOUT leases_ms bigint[] = NULL, INOUT beats bigint[] = NULL, INOUT drains bigint[] = NULL,
  INOUT names text[] = NULL, INOUT owners text[] = NULL, INOUT epochs bigint[] = NULL,
  INOUT commit_counts bigint[] = NULL)
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM grove.check_format(known_version);
  IF grove.renew(
    (self_id, self_address, self_version, self_lease_ms, self_beat, self_draining), joins)
  THEN
    FOR i IN 1 .. cardinality(evicted) LOOP
      DELETE FROM grove.servers WHERE id = (
        SELECT id FROM grove.servers WHERE id = evicted[i] AND beat = evicted_beats[i]
        FOR UPDATE SKIP LOCKED);
    END LOOP;
    FOR i IN 1 .. cardinality(released) LOOP
      UPDATE grove.fleets SET owner = '' WHERE name = (
        SELECT name FROM grove.fleets
        WHERE name = released[i] AND owner = self_id AND epoch = released_epochs[i]
        FOR UPDATE SKIP LOCKED);
    END LOOP;
    FOR i IN 1 .. cardinality(new_fleets) LOOP
      CONTINUE WHEN NOT grove.may_insert('fleet ' || new_fleets[i]);
      INSERT INTO grove.fleets (name) SELECT new_fleets[i]
      WHERE NOT EXISTS (SELECT FROM grove.fleets WHERE name = new_fleets[i]);
    END LOOP;
    FOR i IN 1 .. cardinality(claimed) LOOP
      UPDATE grove.fleets SET owner = self_id, epoch = to_epochs[i], attempt = 0 WHERE name = (
        SELECT name FROM grove.fleets f
        WHERE name = claimed[i] AND epoch = from_epochs[i]
          AND NOT EXISTS (SELECT FROM grove.servers s WHERE s.id = f.owner)
        FOR UPDATE SKIP LOCKED);
    END LOOP;
    IF leaves THEN
      DELETE FROM grove.servers WHERE id = self_id;
    END IF;
  ELSE
    -- Only so that there is something to commit.
    PERFORM FROM grove.format FOR KEY SHARE;
  END IF;

  -- Before the commit, whose wait for a standby then covers all that the roster shows.
  SELECT s.*, f.*
  INTO ids, addresses, versions, leases_ms, beats, drains, names, owners, epochs, commit_counts
  FROM
    (SELECT array_agg(id), array_agg(address), array_agg(version), array_agg(lease_ms),
       array_agg(beat), array_agg(draining::integer::bigint) FROM grove.servers) s,
    (SELECT array_agg(name), array_agg(owner), array_agg(epoch), array_agg(commits)
     FROM grove.fleets) f;
  COMMIT;
END $$;
