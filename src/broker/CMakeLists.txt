berth_library(broker
  SOURCES admission.cpp broker.cpp commands.cpp doctor.cpp files.cpp folders.cpp forks.cpp gate.cpp
          guest_client.cpp guest_folder.cpp head_and_tail.cpp images.cpp journal.cpp metrics.cpp
          reconciling.cpp report.cpp rounds.cpp sandbox.cpp sandbox_orders.cpp sandbox_steps.cpp
          sandboxes.cpp snapshots.cpp task.cpp work.cpp
          floor.cpp floor_rules.cpp floor_survey.cpp restraint.cpp
  USES berth_image berth_provider berth_workspace)
