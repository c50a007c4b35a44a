#include "server/store/postgres/schema.h"

#include <fmt/format.h>

namespace grove::store::postgres {
namespace {

constexpr char kSchema[] =
#include "postgres_schema.inc"
    ;

// CREATE SCHEMA IF NOT EXISTS would need a permission that is of no use once it does.
constexpr char kEnsureSchema[] = R"(
DO $ensure$
DECLARE
  lacking text;
BEGIN
  PERFORM pg_advisory_xact_lock(1198682998);
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'grove') THEN
    CREATE SCHEMA grove;
  END IF;
  IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'grove' AND tablename = 'format') THEN
    EXECUTE $schema${}$schema$;
  END IF;
  SELECT format('%s on grove.%s', action, c.relname) INTO lacking
  FROM pg_class c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) action
  WHERE c.relnamespace = 'grove'::regnamespace AND c.relkind = 'r'
    AND NOT has_table_privilege(c.oid, action);
  IF FOUND THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied for ' || lacking;
  END IF;
END $ensure$)";

absl::Status WithAdvice(const absl::Status& status) {
  if (!absl::IsPermissionDenied(status)) return status;
  return absl::PermissionDeniedError(
      std::string(status.message()) +
      ". The role must own the schema `grove`, or have CREATE on the database to make it");
}

}  // namespace

absl::Status EnsureSchema(Connection& connection, const Deadline& deadline) {
  return WithAdvice(connection.Execute(fmt::format(kEnsureSchema, kSchema), deadline));
}

absl::Status CheckSchema(Connection& connection, const Deadline& deadline) {
  return WithAdvice(
      connection.Execute(fmt::format("SELECT grove.check_format({})", kSchemaVersion), deadline));
}

}  // namespace grove::store::postgres
