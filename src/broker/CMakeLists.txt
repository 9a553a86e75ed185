berth_library(broker
  SOURCES admission.cpp broker.cpp commands.cpp doctor.cpp files.cpp guest_client.cpp head_and_tail.cpp
          images.cpp sandbox.cpp sandboxes.cpp task.cpp
  USES berth_image berth_provider berth_store)
