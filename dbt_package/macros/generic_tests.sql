{#
  Every argument but `subject`, `upstream` and `upstream_where` is an option of the Python check, which holds the
  defaults and does the validation. A test that does not pass returns one row: verdict, reason, result_json.
#}

{% test expect_no_linear_selection_bias(model, column_name=none, subject=none) %}
  {% if column_name is not none and "columns" not in kwargs %}
    {% do kwargs.update(columns=[column_name]) %}
  {% endif %}
  {{ selbias_checks.failed_check("no_linear_selection_bias", model, subject, kwargs) }}
{% endtest %}


{% test expect_no_new_selection_bias(model, upstream=none, upstream_where=none, subject=none) %}
  {% if [upstream, kwargs.get("baseline"), kwargs.get("batch_by")] | reject("none") | list | length != 1 %}
    {{ exceptions.raise_compiler_error(
      "Give one of `batch_by`, a column; `upstream`, a ref() or source(); and `baseline`, a file."
    ) }}
  {% endif %}
  {% if upstream is none and upstream_where is not none %}
    {{ exceptions.raise_compiler_error("`upstream_where` needs `upstream`.") }}
  {% endif %}
  {{ selbias_checks.failed_check("no_new_selection_bias", model, subject, kwargs, upstream, upstream_where) }}
{% endtest %}


{% test expect_decision_failure_rate_below(model, subject=none, outcome_model=none) %}
  {#- dbt keeps the name `model` for itself. #}
  {% if outcome_model is not none %}
    {% do kwargs.update(model=outcome_model) %}
  {% endif %}
  {{ selbias_checks.failed_check("decision_failure_rate_below", model, subject, kwargs) }}
{% endtest %}


{% macro failed_check(check, model, subject, arguments, upstream=none, upstream_where=none) %}
  {% set options = {} %}
  {% for name, value in arguments.items() %}
    {% do options.update({name: selbias_checks.without_dates(value)}) %}
  {% endfor %}
  {#- The manifest holds arguments as they were typed. This adds them as rendered, for `selbias dbt`. #}
  {{ config(meta={"selbias": tojson({
    "options": options,
    "subject": subject,
    "upstream_where": upstream_where,
    "verdict_table": selbias_checks.verdict_table_name(),
  })}) }}
  {% if upstream is not none %}
    {% set rows = "(select * from " ~ upstream ~ " where " ~ upstream_where ~ ") upstream" if upstream_where else upstream %}
    {% do options.update(upstream=rows | string) %}
  {% endif %}
  {% if execute and "__dbt__cte__" in model ~ options.get("upstream", "") %}
    {{ exceptions.raise_compiler_error("selbias_checks cannot read an ephemeral model. Make it a view or a table.") }}
  {% endif %}
  {% if flags.EMPTY %}
    {% do log("selbias: " ~ check ~ " was not run, since --empty builds no rows.", info=execute) %}
    {{ selbias_checks.failure_row(none) }}
  {% elif not dbt_version.startswith("1.") %}
    {#- dbt 2 runs no Python, so it has no plugin on DuckDB either. #}
    {{ selbias_checks.default__failed_check(check, model, subject, options) }}
  {% else %}
    {{ adapter.dispatch("failed_check", "selbias_checks")(check, model, subject, options) }}
  {% endif %}
{% endmacro %}


{% macro duckdb__failed_check(check, model, subject, options) %}
  {% set failures %}
    {#- Materialized, so that the check runs once however many of its fields are read. #}
    with checked as materialized (
      select selbias_check(
        {{ selbias_checks.literal(check) }},
        {{ selbias_checks.literal(model) }},
        {{ selbias_checks.literal(tojson(options)) }}
      ) as outcome
    )
    select outcome.verdict, outcome.reason, outcome.result_json
    from checked
    where outcome.passed is not true
  {% endset %}
  {% if execute and config.get("store_failures_as") == "view" and flags.WHICH in ("build", "test", "retry") %}
    {#- The function exists only inside dbt, so a view that others can read must hold its answer. #}
    {% set rows = run_query(failures).rows %}
    {{ selbias_checks.failure_row(rows[0] if rows | length else none) }}
  {% else %}
    {{ failures }}
  {% endif %}
{% endmacro %}


{# A query for one row of verdict, reason and result_json, or for none. #}
{% macro failure_row(values) %}
  {% set verdict, reason, result_json = ("", "", "") if values is none else values %}
  select
    {{ selbias_checks.literal(verdict) }} as verdict,
    {{ selbias_checks.literal(reason) }} as reason,
    {{ selbias_checks.literal(result_json) }} as result_json
  {% if values is none %} from (select 1 as one) no_row where 1 = 0 {% endif %}
{% endmacro %}


{# YAML reads 2025-03-04 as a date, which JSON cannot hold. #}
{% macro without_dates(value) %}
  {% if value is none or value is string or value is number or value is mapping or value in (true, false) %}
    {{ return(value) }}
  {% elif value is not sequence %}
    {{ return(value | string) }}
  {% endif %}
  {% set items = [] %}
  {% for item in value %}
    {% do items.append(selbias_checks.without_dates(item)) %}
  {% endfor %}
  {{ return(items) }}
{% endmacro %}


{% macro literal(value) -%}
  {#- In standard SQL a backslash is itself. The other warehouses read it as an escape. #}
  {%- set standard = ("athena", "duckdb", "fabric", "oracle", "postgres", "sqlite", "sqlserver", "synapse", "trino") -%}
  {%- set text = value | string if target.type in standard else value | string | replace("\\", "\\\\") -%}
  {{ dbt.string_literal(dbt.escape_single_quotes(text)) }}
{%- endmacro %}
