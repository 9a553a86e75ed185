berth_library(async
  SOURCES alarm.cpp asio.cpp async.cpp crew.cpp descriptor.cpp event.cpp parcel.cpp ration.cpp
          stream.cpp
  USES berth_base Threads::Threads)
target_compile_definitions(berth_async PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_HAS_CO_AWAIT
  BOOST_ASIO_HAS_STD_COROUTINE BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=8)
