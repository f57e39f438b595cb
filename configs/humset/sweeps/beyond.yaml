# Sweep: ScaLearn, the branched model and the joint model, beside the article's adapters and fusions, on XLM-R base.
# humset sweep --config beyond
base: xlm-roberta
grid:
  model:
    adapter: {}
    single: { heads: single }
    multi: { heads: multi }
    scalearn-single: { heads: single, fusion.type: scalearn, fusion.training.learning_rate: 6e-3 }
    scalearn-multi: { heads: multi, fusion.type: scalearn, fusion.training.learning_rate: 6e-3 }
    branched:
      method: branched
      encoder.max_length: 200
      training.batch_size: 8
      branched.groups: [[sectors, pillars_1d, pillars_2d], [subpillars_1d], [subpillars_2d]]
    # The default rate is MiniLM's. This one is usual for a base-sized encoder, and is not tuned.
    joint: { method: joint, training.learning_rate: 3e-5 }
  seed: [1, 2, 3]
