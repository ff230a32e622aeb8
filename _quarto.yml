project:
  type: website
format:
  html:
    html-math-method: mathml  # no script to fetch, so the site works offline
    css: styles.css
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
      - section: 1. Simulation
        contents:
          - montecarlo/01_rates.ipynb
          - montecarlo/02_uniformity.ipynb
          - montecarlo/03_pvalues.ipynb
          - montecarlo/04_runner.ipynb
      - section: 2. Count models
        contents:
          - models/01_families.ipynb
          - models/02_fitting.ipynb
          - models/03_boundaries.ipynb
      - section: 3. Exact benchmarks
        contents:
          - exact/01_zeros.ipynb
          - exact/02_power.ipynb
          - exact/03_depth.ipynb
          - exact/04_conditional.ipynb
      - section: 4. The bootstrap
        contents:
          - bootstrap/01_refitting.ipynb
          - bootstrap/02_summaries.ipynb
          - bootstrap/03_pictures.ipynb
          - bootstrap/04_comparison.ipynb
          - bootstrap/10_sequential.ipynb
          - bootstrap/11_genes.ipynb
          - bootstrap/20_diagnostics.ipynb
          - bootstrap/21_mechanisms.ipynb
      - section: 5. Coverage
        contents:
          - coverage/01_intervals.ipynb
          - coverage/02_selection.ipynb
      - section: 6. After clustering
        contents:
          - clustering/01_double_dipping.ipynb
          - clustering/02_steps.ipynb
          - clustering/03_clusterers.ipynb
          - clustering/04_marker_tests.ipynb
          - clustering/05_count_test.ipynb
          - clustering/06_pipeline.ipynb
          - clustering/07_filters.ipynb
          - clustering/08_your_script.ipynb
          - clustering/10_designs.ipynb
          - clustering/11_nulls.ipynb
          - clustering/15_copula.ipynb
          - clustering/16_coexpression.ipynb
          - clustering/17_realism.ipynb
          - clustering/20_audits.ipynb
          - clustering/21_verdicts.ipynb
          - clustering/22_failures.ipynb
          - clustering/23_targets.ipynb
          - clustering/24_grids.ipynb
      - section: 7. Remedies
        contents:
          - remedies/01_thinning.ipynb
          - remedies/02_splitting.ipynb
          - remedies/03_permutation.ipynb
          - remedies/04_validation.ipynb
          - remedies/20_selective.ipynb
          - remedies/21_selective_markers.ipynb
          - remedies/30_gaps.ipynb
          - remedies/31_calibrated.ipynb
          - remedies/40_comparison.ipynb
      - section: Guide
        contents:
          - guide/01_choosing.ipynb
          - report/01_build.ipynb
          - report/02_cli.ipynb
          - data/50_formats.ipynb
          - guide/02_other_tools.ipynb
          - guide/03_glossary.ipynb
          - guide/04_api.ipynb
          - guide/05_evidence.ipynb
          - guide/06_speed.ipynb
          - guide/07_contributing.ipynb
      - section: Appendix
        contents:
          - section: Data
            contents:
              - data/51_limits.ipynb
              - data/52_counts.ipynb
              - data/53_matrices.ipynb
              - data/54_examples.ipynb
              - data/55_blocks.ipynb
              - data/56_files.ipynb
              - data/57_h5ad.ipynb
              - data/58_tenx.ipynb
              - data/59_labels.ipynb
              - data/60_layout.ipynb
              - data/61_tables.ipynb
              - data/62_writing.ipynb
              - data/63_arrays.ipynb
          - section: Figures
            contents:
              - plots/00_style.ipynb
              - plots/01_display.ipynb
              - plots/02_pvalues.ipynb
              - plots/10_frequencies.ipynb
              - plots/11_zeros.ipynb
              - plots/20_laws.ipynb
              - plots/21_curves.ipynb
              - plots/22_residuals.ipynb
              - plots/30_clusters.ipynb
              - plots/31_remedies.ipynb
              - plots/40_intervals.ipynb
              - plots/41_audits.ipynb
              - plots/50_realism.ipynb
              - plots/51_splits.ipynb
              - plots/60_selective.ipynb
          - section: Simulation
            contents:
              - montecarlo/50_estimates.ipynb
              - montecarlo/51_bands.ipynb
              - montecarlo/52_workers.ipynb
              - montecarlo/53_fingerprints.ipynb
              - montecarlo/54_checkpoints.ipynb
              - montecarlo/55_replicates.ipynb
          - section: Count models
            contents:
              - models/50_probabilities.ipynb
              - models/51_base.ipynb
              - models/52_rows.ipynb
              - models/53_summaries.ipynb
              - models/54_likelihood.ipynb
              - models/55_climbing.ipynb
              - models/56_search.ipynb
              - models/57_covariates.ipynb
              - models/58_results.ipynb
              - models/59_separation.ipynb
              - models/60_matrix.ipynb
              - models/61_compiling.ipynb
              - models/62_columns.ipynb
          - section: Exact benchmarks
            contents:
              - exact/50_tails.ipynb
              - exact/51_occupancy.ipynb
              - exact/52_law.ipynb
          - section: The bootstrap
            contents:
              - bootstrap/50_cells.ipynb
              - bootstrap/51_tables.ipynb
              - bootstrap/52_molecules.ipynb
              - bootstrap/53_features.ipynb
              - bootstrap/54_libraries.ipynb
              - bootstrap/55_refits.ipynb
              - bootstrap/56_gene_cells.ipynb
              - bootstrap/57_gene_tests.ipynb
              - bootstrap/58_gene_results.ipynb
              - bootstrap/60_callbacks.ipynb
              - bootstrap/61_drawing.ipynb
              - bootstrap/62_flags.ipynb
              - bootstrap/63_bins.ipynb
              - bootstrap/64_scores.ipynb
              - bootstrap/65_statsmodels.ipynb
              - bootstrap/66_subjects.ipynb
              - bootstrap/67_verdicts.ipynb
              - bootstrap/68_contests.ipynb
              - bootstrap/69_depths.ipynb
          - section: Coverage
            contents:
              - coverage/50_results.ipynb
          - section: After clustering
            contents:
              - clustering/50_tails.ipynb
              - clustering/51_scanpy_format.ipynb
              - clustering/52_markers.ipynb
              - clustering/53_sums.ipynb
              - clustering/54_ranks.ipynb
              - clustering/55_graph.ipynb
              - clustering/56_settings.ipynb
              - clustering/57_rate_ratio.ipynb
              - clustering/58_contrasts.ipynb
              - clustering/59_cells.ipynb
              - clustering/60_margins.ipynb
              - clustering/61_truth.ipynb
              - clustering/62_scenarios.ipynb
              - clustering/63_estimation.ipynb
              - clustering/64_tallies.ipynb
              - clustering/65_scoring.ipynb
              - clustering/68_audit_rates.ipynb
              - clustering/66_findings.ipynb
              - clustering/67_profiles.ipynb
              - clustering/70_latent_counts.ipynb
              - clustering/71_spectrum.ipynb
              - clustering/72_tuning.ipynb
          - section: Remedies
            contents:
              - remedies/50_retest.ipynb
              - remedies/51_sensitivity.ipynb
              - remedies/52_shuffles.ipynb
              - remedies/53_permutation_results.ipynb
              - remedies/60_truncated.ipynb
              - remedies/61_selection.ipynb
              - remedies/62_gaussian.ipynb
              - remedies/63_selective_inputs.ipynb
              - remedies/70_cell_map.ipynb
              - remedies/71_split_search.ipynb
              - remedies/72_split_tests.ipynb
              - remedies/73_supported.ipynb
              - remedies/80_side_by_side.ipynb
          - section: The report
            contents:
              - report/50_page.ipynb
              - report/51_answers.ipynb
              - report/53_sections.ipynb
              - report/52_reports.ipynb
metadata-files: [nbdev.yml]
