berth_library(broker
  SOURCES admission.cpp broker.cpp builds/build.cpp builds/builds.cpp builds/cleanups.cpp
          builds/image_builds.cpp builds/prebuilds.cpp builds/pulling.cpp builds/steps.cpp
          builds/workshop.cpp commands.cpp deploying.cpp doctor.cpp files.cpp floor.cpp
          floor_rules.cpp floor_survey.cpp folders.cpp forks.cpp gate.cpp grants.cpp
          guest_client.cpp guest_folder.cpp head_and_tail.cpp hooks.cpp images.cpp journal.cpp
          members.cpp membership.cpp metrics.cpp network.cpp previews.cpp profiles.cpp
          recent_commands.cpp reconciling.cpp report.cpp restraint.cpp rounds.cpp sandbox.cpp
          sandbox_network.cpp sandbox_orders.cpp sandbox_steps.cpp sandboxes.cpp secrets.cpp
          sessions.cpp shells.cpp snapshots.cpp spares.cpp task.cpp terms.cpp trust.cpp tunnel.cpp
          version_cache.cpp work.cpp
  USES berth_egress berth_image berth_provider berth_storage berth_workspace)
