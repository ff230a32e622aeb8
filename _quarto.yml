project:
  type: website
format:
  html:
    html-math-method: mathml  # no script to fetch, so the site works offline
    css: styles.css
    include-after-body: keyboard.html
    toc: true
    format-links: false
    code-overflow: scroll
    grid:
      body-width: 900px
      margin-width: 200px
website:
  page-navigation: true
  search: true
  sidebar:
    collapse-level: 1
    contents:
      - text: Start here
        href: index.ipynb
      - section: Case studies
        contents:
          - cases/01_zeros.ipynb
          - cases/02_markers.ipynb
          - cases/03_treatment.ipynb
      - section: Counts
        contents:
          - section: Simulation
            contents:
              - montecarlo/01_rates.ipynb
              - montecarlo/02_uniformity.ipynb
              - montecarlo/03_pvalues.ipynb
              - montecarlo/04_runner.ipynb
              - montecarlo/05_sequential.ipynb
          - section: Count models
            contents:
              - models/01_families.ipynb
              - models/02_fitting.ipynb
              - models/03_boundaries.ipynb
          - section: Exact benchmarks
            contents:
              - exact/01_zeros.ipynb
              - exact/02_power.ipynb
              - exact/03_depth.ipynb
              - exact/04_conditional.ipynb
          - section: Checking one gene
            contents:
              - bootstrap/01_check.ipynb
              - bootstrap/02_joint.ipynb
              - bootstrap/03_residuals.ipynb
              - bootstrap/04_comparison.ipynb
              - bootstrap/05_predictors.ipynb
          - section: Checking every gene
            contents:
              - genes/01_check.ipynb
              - genes/02_saddlepoint.ipynb
              - genes/03_comparison.ipynb
          - section: Simulation studies
            contents:
              - studies/01_diagnostics.ipynb
              - studies/02_mechanisms.ipynb
              - studies/03_coverage.ipynb
              - studies/04_selection.ipynb
              - studies/05_performance.ipynb
      - section: Pipelines
        contents:
          - section: Clustering pipelines
            contents:
              - pipelines/01_double_dipping.ipynb
              - pipelines/02_steps.ipynb
              - pipelines/03_clusterers.ipynb
              - pipelines/04_marker_tests.ipynb
              - pipelines/05_count_test.ipynb
              - pipelines/06_standard.ipynb
              - pipelines/07_filters.ipynb
              - pipelines/08_your_script.ipynb
              - pipelines/09_seurat.ipynb
          - section: Scenarios
            contents:
              - scenarios/01_make.ipynb
              - scenarios/02_fit.ipynb
              - scenarios/03_copula.ipynb
              - scenarios/04_coexpression.ipynb
              - scenarios/05_realism.ipynb
              - scenarios/06_donors.ipynb
          - section: Audits
            contents:
              - audits/01_audit.ipynb
              - audits/02_verdicts.ipynb
              - audits/03_failures.ipynb
              - audits/04_targets.ipynb
              - audits/05_settings.ipynb
              - audits/06_causes.ipynb
              - audits/07_stopping.ipynb
      - section: Valid inference
        contents:
          - section: Remedies
            contents:
              - remedies/01_thinning.ipynb
              - remedies/02_splitting.ipynb
              - remedies/03_permutation.ipynb
              - remedies/04_validation.ipynb
          - section: Selective tests
            contents:
              - selective/01_test.ipynb
              - selective/02_markers.ipynb
          - section: Which clusters hold up
            contents:
              - clusters/01_gaps.ipynb
              - clusters/02_calibrated.ipynb
              - clusters/03_graded.ipynb
              - clusters/04_markers.ipynb
              - clusters/09_comparison.ipynb
          - section: Donors and conditions
            contents:
              - donors/01_conditions.ipynb
              - donors/02_auditing.ipynb
              - donors/03_proportions.ipynb
              - donors/04_planning.ipynb
          - section: Pseudotime
            contents:
              - trajectories/01_pseudotime.ipynb
              - trajectories/02_curves.ipynb
              - trajectories/03_test.ipynb
      - section: Guide
        contents:
          - guide/01_choosing.ipynb
          - report/01_build.ipynb
          - report/02_cli.ipynb
          - data/50_readers.ipynb
          - guide/02_other_tools.ipynb
          - guide/03_glossary.ipynb
          - guide/04_api.ipynb
          - guide/05_evidence.ipynb
          - guide/06_speed.ipynb
          - guide/07_contributing.ipynb
      - section: Appendix
        contents:
          - section: Foundations
            contents:
              - core/50_arguments.ipynb
              - core/51_arrays.ipynb
              - core/52_counts.ipynb
              - core/53_matrices.ipynb
              - core/54_pvalues.ipynb
              - core/55_results.ipynb
              - core/56_labels.ipynb
              - core/57_logarithms.ipynb
          - section: Data files
            contents:
              - data/54_examples.ipynb
              - data/55_blocks.ipynb
              - data/56_limits.ipynb
              - data/57_h5ad.ipynb
              - data/58_tenx.ipynb
              - data/59_loom.ipynb
              - data/60_text.ipynb
              - data/61_tables.ipynb
              - data/62_writing.ipynb
              - data/63_rds.ipynb
          - section: Figures
            contents:
              - plots/00_style.ipynb
              - plots/10_frequencies.ipynb
              - plots/20_laws.ipynb
              - plots/22_residuals.ipynb
              - plots/25_studies.ipynb
              - plots/41_audits.ipynb
              - plots/42_clusters.ipynb
              - plots/43_remedies.ipynb
              - plots/44_donors.ipynb
              - plots/45_trajectories.ipynb
          - section: Simulation
            contents:
              - montecarlo/50_estimates.ipynb
              - montecarlo/52_workers.ipynb
              - montecarlo/53_processes.ipynb
              - montecarlo/54_checkpoints.ipynb
              - montecarlo/55_replicates.ipynb
          - section: Count models
            contents:
              - models/51_base.ipynb
              - models/53_summaries.ipynb
              - models/54_likelihood.ipynb
              - models/56_optimizer.ipynb
              - models/57_covariates.ipynb
              - models/58_result.ipynb
              - models/59_search.ipynb
              - models/60_regression.ipynb
          - section: Exact benchmarks
            contents:
              - exact/50_tails.ipynb
              - exact/52_result.ipynb
          - section: Checking one gene
            contents:
              - bootstrap/50_samplers.ipynb
              - bootstrap/51_libraries.ipynb
              - bootstrap/52_refits.ipynb
              - bootstrap/53_statistics.ipynb
              - bootstrap/54_inputs.ipynb
              - bootstrap/55_result.ipynb
          - section: Checking every gene
            contents:
              - genes/50_cells.ipynb
              - genes/51_testing.ipynb
              - genes/52_result.ipynb
              - genes/53_tails.ipynb
          - section: Simulation studies
            contents:
              - studies/50_result.ipynb
              - studies/51_experiments.ipynb
              - studies/52_simulation.ipynb
          - section: Clustering pipelines
            contents:
              - pipelines/50_inputs.ipynb
              - pipelines/51_scanpy_format.ipynb
              - pipelines/52_result.ipynb
              - pipelines/53_sums.ipynb
              - pipelines/54_contrasts.ipynb
              - pipelines/55_truth.ipynb
              - pipelines/58_pseudobulk.ipynb
              - pipelines/59_r_session.ipynb
          - section: Scenarios
            contents:
              - scenarios/50_margins.ipynb
              - scenarios/51_design.ipynb
              - scenarios/52_base.ipynb
              - scenarios/53_estimation.ipynb
              - scenarios/54_loadings.ipynb
          - section: Audits
            contents:
              - audits/50_scoring.ipynb
              - audits/51_result.ipynb
              - audits/52_grids.ipynb
          - section: Remedies
            contents:
              - remedies/50_result.ipynb
          - section: Selective tests
            contents:
              - selective/50_truncation.ipynb
              - selective/51_result.ipynb
          - section: Which clusters hold up
            contents:
              - clusters/50_maps.ipynb
              - clusters/51_search.ipynb
              - clusters/52_nulls.ipynb
              - clusters/53_tree.ipynb
              - clusters/54_result.ipynb
              - clusters/55_tables.ipynb
          - section: Donors and conditions
            contents:
              - donors/50_samples.ipynb
              - donors/51_designs.ipynb
              - donors/52_result.ipynb
          - section: Pseudotime
            contents:
              - trajectories/50_result.ipynb
          - section: The report
            contents:
              - report/50_page.ipynb
              - report/51_answers.ipynb
              - report/52_sections.ipynb
              - report/53_files.ipynb
              - report/54_result.ipynb
              - report/55_parts.ipynb
metadata-files: [nbdev.yml]
