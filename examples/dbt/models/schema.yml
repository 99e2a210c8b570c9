version: 2

sources:
  - name: raw
    schema: "{{ target.schema }}"
    tables:
      - name: raw_applicants

models:
  - name: applicants
    data_tests:
      - selbias_checks.expect_no_linear_selection_bias:
          name: applicants_are_unfiltered
          arguments:
            columns: [income, debt]
          config:
            store_failures: true
      - selbias_checks.expect_decision_failure_rate_below:
          name: policy_is_safe
          arguments:
            threshold: 0.3
            decision: approved
            outcome: defaulted
            failure_value: 1
            features: [income, debt]
            decision_maker: officer
            policy: model_approves
          config:
            severity: warn
      - selbias_checks.expect_no_new_selection_bias:
          name: no_applicants_were_lost
          arguments:
            upstream: source('raw', 'raw_applicants')
            key: id
      - selbias_checks.expect_no_new_selection_bias:
          name: yesterday_is_whole
          arguments: &daily
            batch_by: applied_at
            every: day
            batch: "{{ var('day', 'last_complete') }}"
      - selbias_checks.expect_no_new_selection_bias:
          name: yesterday_is_nearly_full
          arguments:
            <<: *daily
            max_loss: 0.2
          config:
            severity: warn
