# The HumSet team's branched model on HumSet 1.0.0, with XLM-R base.
# humset train --config branched
extends: xlm-roberta
encoder: { max_length: 200 }
method: branched
training: { batch_size: 8 }
branched: { groups: [[sectors, pillars_1d, pillars_2d], [subpillars_1d], [subpillars_2d]] }
