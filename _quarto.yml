project:
  type: website
format:
  html:
    html-math-method: mathml  # no script to fetch, so the site works offline
    css: styles.css
    toc: true
    format-links: false
    code-overflow: scroll
website:
  page-navigation: true
  search: true
  sidebar:
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Case studies
        contents: cases/*
      - section: 1. Simulation
        contents: montecarlo/0*
      - section: 2. Count models
        contents: models/0*
      - section: 3. Exact benchmarks
        contents: exact/0*
      - section: 4. The bootstrap
        contents: bootstrap/[0-4]*
      - section: 5. Coverage
        contents: coverage/0*
      - section: 6. After clustering
        contents: clustering/[0-4]*
      - section: 7. Remedies
        contents: remedies/[0-4]*
      - section: Guide
        contents: guide/*
      - section: Appendix
        contents:
          - section: Data
            contents: data/*
          - section: Figures
            contents: plots/*
          - section: Simulation
            contents: montecarlo/[5-9]*
          - section: Count models
            contents: models/[5-9]*
          - section: Exact benchmarks
            contents: exact/[5-9]*
          - section: The bootstrap
            contents: bootstrap/[5-9]*
          - section: After clustering
            contents: clustering/[5-9]*
          - section: Remedies
            contents: remedies/[5-9]*
          - section: The report
            contents: report/*
metadata-files: [nbdev.yml]
