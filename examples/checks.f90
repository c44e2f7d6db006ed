! ranks: 1; expect: check
! Each call of the Fortran module, with a bug for each check to find:
!     mpif90 -fsanitize-coverage=trace-cmp c-headers/jitter.f90 examples/checks.f90
module stock
  use, intrinsic :: iso_c_binding
  use jitter
  implicit none
contains
  integer(c_int) function none_negative(state) bind(c)
    type(c_ptr), value :: state
    integer(c_int), pointer :: items(:)
    call c_f_pointer(state, items, [4])
    none_negative = count(items < 0)
  end function

  ! A sum, except that one sentinel value resets it.
  subroutine total(list, length, result) bind(c)
    type(c_ptr), value :: list, result
    integer(c_size_t), value :: length
    integer(c_int), pointer :: items(:)
    integer(c_int64_t), pointer :: running_sum
    integer :: i
    call c_f_pointer(list, items, [length])
    call c_f_pointer(result, running_sum)
    do i = 1, size(items)
      running_sum = running_sum + items(i)
      if (items(i) == 1999999973) running_sum = 0
    end do
  end subroutine
end module

program checks
  use mpi
  use stock
  implicit none
  type(jitter_mark), save :: test_mark, reducer_mark
  integer(c_int), target :: items(4) = [5, 9, 2, 7]
  integer :: error, day
  logical :: previous_setting

  call MPI_Init(error)
  call jitter_perturb(.false., previous_setting)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call jitter_perturb(previous_setting)

  do day = 1, 3
    items = items - 1
    call jitter_test(test_mark, 'none_negative', none_negative, c_loc(items))
  end do
  call jitter_reducer(reducer_mark, 'total', total, c_loc(items), size(items), 'i', 'q')
  call jitter_assert(sum(items) > 20, 'more than 20 in stock')

  print '(a, i0)', 'in stock ', sum(items)
  call MPI_Finalize(error)
end program
