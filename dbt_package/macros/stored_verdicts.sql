{# Where Python cannot run inside the query, the test reads the verdict that `selbias` stored. #}

{% macro default__failed_check(check, model, subject, options) %}
  {% set stored = selbias_checks.stored_verdict(check, model, subject, options) if execute else {"problem": ""} %}
  {% if "problem" in stored %}
    {% set row = ("missing", stored.problem, "") %}
  {% elif selbias_checks.is_stale(model, options, stored.result) %}
    {% set row = ("stale", "The number of rows has changed since the check ran.", stored.json) %}
  {% else %}
    {% set row = none if stored.passed else (stored.result.verdict, stored.result.reason, stored.json) %}
  {% endif %}
  {% if row is not none and execute and flags.WHICH in ("build", "test", "retry") %}
    {% do log("selbias: " ~ selbias_checks.this_test().name ~ ": " ~ row[0] ~ ". " ~ row[1], info=true) %}
  {% endif %}
  {{ selbias_checks.failure_row(row) }}
{% endmacro %}


{% macro is_stale(model, options, result) %}
  {% for rows, count in selbias_checks.counts_seen(model, options, result) %}
    {% if run_query("select count(*) from " ~ rows).rows[0][0] | int != count %} {{ return(true) }} {% endif %}
  {% endfor %}
  {{ return(false) }}
{% endmacro %}


{# Pairs of some rows, as SQL, and how many they were at the check. A check that read a window gives one batch. #}
{% macro counts_seen(model, options, result) %}
  {% set batch = result.get("batch_rows") %}
  {% if "rows" not in result %}
    {{ return([]) }}
  {% elif "upstream" in options %}
    {{ return([(model, result.rows.seen), (options.upstream, result.baseline.rows[0])]) }}
  {% elif result.get("table_rows") or not result.options.get("batch_by") %}
    {{ return([(model, result.get("table_rows") or result.rows.seen)]) }}
  {% elif not batch or batch.column | lower != options.get("batch_by", "") | trim | lower %}
    {{ return([]) }}
  {% endif %}
  {% set limits = [] %}
  {% for limit in batch.limits %}
    {% set prefix = "timestamp " if batch.typed else "" %}
    {% do limits.append(limit if limit is number else prefix ~ selbias_checks.literal(limit)) %}
  {% endfor %}
  {% set column = adapter.quote(batch.column) %}
  {{ return([(model ~ " where " ~ column ~ " >= " ~ limits[0] ~ " and " ~ column ~ " < " ~ limits[1], batch.count)]) }}
{% endmacro %}


{# The latest verdict of this run that was reached with the declared options, or else {"problem": why there is none}. #}
{% macro stored_verdict(check, model, subject, options) %}
  {% set run_id = var("selbias_run_id", env_var("SELBIAS_RUN_ID", "")) %}
  {% if run_id in ("", none) %}
    {{ return({"problem": "No run is named. Set SELBIAS_RUN_ID to the same value for selbias and for dbt."}) }}
  {% endif %}
  {% set test = selbias_checks.this_test() %}
  {#- With `where`, the model is a subquery, which has no name. #}
  {% set subject = subject or (test.name if model is string else model.schema ~ "." ~ model.identifier) %}

  {% set parts = selbias_checks.verdict_table_name().split(".") %}
  {% set database, schema, identifier = ([target.database] + parts)[-3:] %}
  {% set verdicts = adapter.get_relation(database, schema, identifier) %}
  {% if verdicts is none %}
    {{ return({"problem": "There is no verdict table " ~ schema ~ "." ~ identifier ~ "."}) }}
  {% endif %}

  {% set latest_first %}
    select passed, result_json
    from {{ verdicts }}
    where run_id = {{ selbias_checks.literal(run_id) }}
      and lower(subject) = lower({{ selbias_checks.literal(subject) }})
      and check_name = {{ selbias_checks.literal(check) }}
    order by checked_at desc, passed
  {% endset %}
  {% set rows = run_query(latest_first).rows %}
  {% for row in rows %}
    {% set result = fromjson(row[1]) %}
    {#- `selbias dbt` says which test a verdict is for. The other commands know nothing of tests. #}
    {% set meant = result.get("dbt", result) %}
    {% if meant.get("test", test.unique_id) == test.unique_id and selbias_checks.has_options(meant.options, options) %}
      {{ return({"passed": row[0], "json": row[1], "result": result}) }}
    {% endif %}
  {% endfor %}
  {% set which = " that was reached with the options " ~ tojson(options) if rows | length else "" %}
  {{ return({"problem": "Run " ~ run_id ~ " has no verdict on " ~ subject ~ which ~ "."}) }}
{% endmacro %}


{% macro verdict_table_name() %}
  {% set name = var("selbias_verdict_table", "selbias_verdicts") %}
  {{ return(name if "." in name else target.schema ~ "." ~ name) }}
{% endmacro %}


{# The running test's node. In the macros above, an argument hides dbt's `model`. #}
{% macro this_test() %}
  {{ return(model) }}
{% endmacro %}


{% macro has_options(used, declared) %}
  {% for name, value in declared.items() %}
    {% if name == "upstream" %}
      {% if used.get("upstream") is none %} {{ return(false) }} {% endif %}
    {% elif name == "delay" %}
      {% if (used.get(name) | lower).rstrip("s") != (value | lower).rstrip("s") %} {{ return(false) }} {% endif %}
    {% elif name not in used or selbias_checks.as_words(used[name]) != selbias_checks.as_words(value) %}
      {{ return(false) }}
    {% endif %}
  {% endfor %}
  {{ return(true) }}
{% endmacro %}


{# A form in which YAML and a command line agree: one name equals a list of one, and 1 equals 1.0 and "1". #}
{% macro as_words(value) %}
  {% set words = [] %}
  {% for item in ([] if value is none else value if value is sequence and value is not string else [value]) %}
    {% set word = (item ~ "=" ~ value[item] if value is mapping else item | string) | lower %}
    {% do words.append(word | float(word) | string) %}
  {% endfor %}
  {{ return(words | sort) }}
{% endmacro %}
