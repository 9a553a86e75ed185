berth_library(broker
  SOURCES admission.cpp broker.cpp commands.cpp doctor.cpp files.cpp floor.cpp floor_rules.cpp
          floor_survey.cpp folders.cpp forks.cpp gate.cpp grants.cpp guest_client.cpp
          guest_folder.cpp head_and_tail.cpp images.cpp journal.cpp members.cpp membership.cpp
          metrics.cpp network.cpp previews.cpp reconciling.cpp report.cpp restraint.cpp rounds.cpp
          sandbox.cpp sandbox_network.cpp sandbox_orders.cpp sandbox_steps.cpp sandboxes.cpp
          secrets.cpp snapshots.cpp task.cpp trust.cpp tunnel.cpp work.cpp
  USES berth_egress berth_image berth_provider berth_workspace)
