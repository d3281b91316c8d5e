defaults:
  - common
  - training
  - audit_settings
  - data: demo
  - audit: default
  - mitigation: none
  - _self_
  - experiment: null

output_dir: runs/${now:%Y-%m-%d_%H-%M-%S}_train

hydra:
  help:
    app_name: biasaudit-train
    header: |
      fine-tunes a classifier, and audits it after every epoch.
    footer: |-
      Examples
        biasaudit-train experiment=demo
        biasaudit-train data=table data.path=posts.csv mitigation=debias
        biasaudit-train --multirun data=hatexplain mitigation=none,debias seed=0,1,2

      Main settings
        model.name=MODEL          The Hugging Face encoder to start from.
        trainer.max_epochs=3      How many times to go through the data.
        optimizer.lr=3e-5         The learning rate. Small models need a higher one.
        mitigation=NAME           A change to training that aims to lessen bias, such as debias.
        audit=quick               Audit the numbers only. audit_every_n_epochs=0 audits only at the end.
        resume=true               Go on with the run in output_dir.
        wandb.log_text=true       Let W&B have your posts and the findings' words.
