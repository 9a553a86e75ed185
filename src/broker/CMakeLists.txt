berth_library(broker
  SOURCES admission.cpp broker.cpp commands.cpp doctor.cpp files.cpp folders.cpp guest_client.cpp
          guest_folder.cpp head_and_tail.cpp images.cpp report.cpp rounds.cpp sandbox.cpp
          sandbox_removal.cpp sandboxes.cpp task.cpp
  USES berth_image berth_provider berth_workspace)
