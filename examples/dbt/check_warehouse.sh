#!/bin/sh
# Build a model, check it and build the rest, on a warehouse other than DuckDB. SELBIAS_URL names the database.
set -e
export SELBIAS_RUN_ID="$(date +%s)-$$"

dbt run --target postgres --select applicants

# A verdict that is not a pass is left for dbt to act on, and so is a missing one.
selbias check --table public.applicants --columns income,debt \
    --verdict-table public.selbias_verdicts || true
selbias failure-rate --table public.applicants --threshold 0.3 \
    --decision approved --outcome defaulted --failure-value 1 --features income,debt \
    --decision-maker officer --policy model_approves \
    --verdict-table public.selbias_verdicts || true
selbias compare --table public.applicants --upstream-table public.raw_applicants --key id \
    --verdict-table public.selbias_verdicts || true
selbias compare --table public.applicants --batch-by applied_at --every day \
    --verdict-table public.selbias_verdicts || true

dbt test --target postgres --select applicants
dbt build --target postgres --select applicants+ --exclude applicants
