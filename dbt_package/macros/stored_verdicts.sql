{# Where Python cannot run inside the query, the test reads the verdict that `selbias --verdict-table` stored. #}

{% macro default__failed_check(check, model, subject, options) %}
  {% set stored = selbias_checks.stored_verdict(check, model, subject, options) if execute else {"problem": ""} %}
  {% set text = selbias_checks.literal %}
  {% if "problem" in stored %}
    {{ selbias_checks.failure_row(("missing", stored.problem, "")) }}
  {% else %}
    {#- Under `batch_by`, the rows seen are those of one batch. #}
    {% set same_rows = "row_count = " ~ (stored.result.get("table_rows") or stored.result.rows.seen) | int %}
    {% if "upstream" in options %}
      {% set same_rows = "(" ~ same_rows ~ " and upstream_count = " ~ stored.result.baseline.rows[0] | int ~ ")" %}
    {% endif %}
    select
      case when {{ same_rows }} then {{ text(stored.result.verdict) }} else 'stale' end as verdict,
      case
        when {{ same_rows }} then {{ text(stored.result.reason) }}
        else 'The number of rows has changed since the check ran.'
      end as reason,
      {{ text(stored.json) }} as result_json
    from (select count(*) as row_count from {{ model }}) counted
    {% if "upstream" in options %}
      cross join (select count(*) as upstream_count from {{ options.upstream }}) counted_upstream
    {% endif %}
    {% if stored.passed %} where not {{ same_rows }} {% endif %}
  {% endif %}
{% endmacro %}


{# The latest verdict of this run that was reached with the declared options, or else {"problem": why there is none}. #}
{% macro stored_verdict(check, model, subject, options) %}
  {% set run_id = var("selbias_run_id", env_var("SELBIAS_RUN_ID", "")) %}
  {% if run_id in ("", none) %}
    {{ return({"problem": "No run is named. Set SELBIAS_RUN_ID to the same value for selbias and for dbt."}) }}
  {% endif %}
  {% if subject is none and model is string %}
    {{ return({"problem": "A test with `where` needs `subject`, the name given to selbias with --subject."}) }}
  {% endif %}
  {% set subject = subject or model.schema ~ "." ~ model.identifier %}

  {% set name = var("selbias_verdict_table", "selbias_verdicts") %}
  {% set parts = name.split(".") %}
  {% set database, schema, identifier = [target.database, target.schema][:3 - parts | length] + parts %}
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
    {% if selbias_checks.has_options(result.options, options) %}
      {{ return({"passed": row[0], "json": row[1], "result": result}) }}
    {% endif %}
  {% endfor %}
  {% set which = " that was reached with the options " ~ tojson(options) if rows | length else "" %}
  {{ return({"problem": "Run " ~ run_id ~ " has no verdict on " ~ subject ~ which ~ "."}) }}
{% endmacro %}


{% macro has_options(used, declared) %}
  {% for name, value in declared.items() %}
    {% if name == "upstream" %}
      {% if used.get("upstream") is none %} {{ return(false) }} {% endif %}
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
    {% set word = item | string | lower %}
    {% do words.append(word | float(word) | string) %}
  {% endfor %}
  {{ return(words | sort) }}
{% endmacro %}
